//! Reads the text form of the IR, for tests of single passes. It does not verify.

use super::{
    Block, Const, Edge, Flow, Function, Heat, Op, Terminator, Trap, Type, Value, Values, Weight,
};
use anyhow::{Context, Error, Result, bail};
use rustc_hash::FxHashMap;
use std::str::FromStr;
use std::sync::LazyLock;

static OPS: LazyLock<FxHashMap<String, Op>> =
    LazyLock::new(|| Op::all().into_iter().map(|op| (op.mnemonic(), op)).collect());

/// Any name that starts with `v` is a value, and any that starts with `b` is a block. `;` opens a
/// comment.
impl FromStr for Function {
    type Err = Error;

    fn from_str(text: &str) -> Result<Function> {
        let lines: Vec<Vec<&str>> = text.lines().map(tokens).collect();
        let mut reader = Reader::default();
        // A use can come before its definition, so names are declared first.
        for stage in [Reader::declare, Reader::define] {
            for (number, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
                stage(&mut reader, line).with_context(|| format!("line {}", number + 1))?;
            }
        }
        if reader.func.layout.is_empty() {
            bail!("a function needs a block");
        }
        reader.func.resolve_aliases();
        Ok(reader.func)
    }
}

/// Words and brackets. Commas and spaces only separate.
fn tokens(line: &str) -> Vec<&str> {
    let is_mark = |letter| "()[]:=@".contains(letter);
    let mut tokens = Vec::new();
    for piece in line.split(';').next().unwrap_or_default().split([' ', '\t', ',']) {
        for part in piece.split_inclusive(is_mark) {
            let word = part.trim_end_matches(is_mark);
            tokens.extend([word, &part[word.len()..]].into_iter().filter(|t| !t.is_empty()));
        }
    }
    tokens
}

#[derive(Default)]
struct Reader<'t> {
    func: Function,
    values: FxHashMap<&'t str, Value>,
    blocks: FxHashMap<&'t str, Block>,
    current: Option<Block>,
}

type Line<'l, 't> = &'l [&'t str];

impl<'t> Reader<'t> {
    fn declare(&mut self, line: Line<'_, 't>) -> Result<()> {
        if is_label(line) {
            let block = self.func.new_block(0);
            self.func.layout.push(block);
            self.blocks.insert(line[0], block);
        }
        for (name, ty) in declarations(line)? {
            if self.values.insert(name, self.func.pending(ty)).is_some() {
                bail!("`{name}` is defined twice");
            }
        }
        Ok(())
    }

    fn define(&mut self, line: Line<'_, 't>) -> Result<()> {
        let (mut line, offset) = match line {
            [rest @ .., "@", offset] => (rest, number(offset)? as u32),
            _ => (line, 0),
        };
        let declared = declarations(line)?;
        if let ["returns", types @ ..] = line {
            self.func.results = types.iter().map(|name| ty(name)).collect::<Result<_>>()?;
            return Ok(());
        }
        if is_label(line) {
            let block = self.blocks[line[0]];
            self.current = Some(block);
            (self.func[block].offset, self.func[block].cold) = (offset, line.contains(&"cold"));
            let heats = [("hot", Heat::Hot), ("rare", Heat::Rare)].into_iter();
            let mut heats = heats.filter(|(word, _)| line.contains(word));
            self.func[block].heat = heats.next().map_or(Heat::Unknown, |(_, heat)| heat);
            for (name, ty) in declared {
                let param = self.func.add_param(block, ty);
                self.func.alias(self.values[name], param);
            }
            return Ok(());
        }
        let block = self.current.context("an instruction needs a block")?;
        if let Some(flow) = flow(&mut line)? {
            let mut terminator = Terminator::leave(flow, &self.operands(&mut line)?, offset);
            while let [name, rest @ ..] = line {
                let to = *self.blocks.get(name).with_context(|| format!("no block `{name}`"))?;
                line = rest;
                let args = self.operands(&mut bracketed(&mut line, "(", ")")?)?;
                let mut edge = Edge::with(to, args);
                if let [word, rest @ ..] = line
                    && let Some(count) = word.strip_prefix('x')
                {
                    (edge.weight, line) = (Weight::new(number(count)? as f64), rest);
                }
                terminator.edges.push(edge);
            }
            self.func[block].terminator = terminator;
            return Ok(());
        }
        if !declared.is_empty() {
            line = line.get(declared.len() * 3 + 1..).context("expected `=`")?;
        }
        let (op, args) = (op(&mut line)?, self.operands(&mut line)?);
        if let [extra, ..] = line {
            bail!("unexpected `{extra}`");
        }
        let types: Vec<Type> = declared.iter().map(|&(_, ty)| ty).collect();
        let inst = self.func.new_inst(op, &args, &types, offset);
        self.func[block].insts.push(inst);
        for ((name, _), result) in declared.into_iter().zip(self.func[inst].results()) {
            self.func.alias(self.values[name], result);
        }
        Ok(())
    }

    /// Takes operands up to the first block name.
    fn operands(&mut self, line: &mut Line<'_, 't>) -> Result<Values> {
        let mut operands = Values::new();
        loop {
            match *line {
                [bits, ":", name, rest @ ..] => {
                    operands.push(self.func.constant(Const::from_bits(ty(name)?, number(bits)?)));
                    *line = rest;
                }
                [name, rest @ ..] if !name.starts_with('b') => {
                    operands.push(*self.values.get(name).with_context(|| format!("no `{name}`"))?);
                    *line = rest;
                }
                _ => return Ok(operands),
            }
        }
    }
}

fn is_label(line: Line) -> bool {
    matches!(line, [name, .., ":"] | [name, .., ":", "@", _] if name.starts_with('b'))
}

fn declarations<'t>(line: Line<'_, 't>) -> Result<Vec<(&'t str, Type)>> {
    let declares = |words: &&[&str]| words[0].starts_with('v') && words[1] == ":";
    line.windows(3).filter(declares).map(|words| Ok((words[0], ty(words[2])?))).collect()
}

/// Takes a bracketed list if one comes next, and gives its contents.
fn bracketed<'l, 't>(line: &mut Line<'l, 't>, open: &str, close: &str) -> Result<Line<'l, 't>> {
    if line.first() != Some(&open) {
        return Ok(&[]);
    }
    let end = line.iter().position(|&word| word == close).context("an unclosed bracket")?;
    let inside = &line[1..end];
    *line = &line[end + 1..];
    Ok(inside)
}

fn flow(line: &mut Line) -> Result<Option<Flow>> {
    let [name, rest @ ..] = *line else { bail!("expected an instruction") };
    let mut rest = rest;
    let flow = match *name {
        "jump" => Flow::Jump,
        "branch" => Flow::Branch,
        "try" => Flow::Catch,
        "return" => Flow::Return,
        "switch" => {
            let cases = bracketed(&mut rest, "[", "]")?.iter();
            Flow::Switch(cases.map(|case| Ok(number(case)? as u32)).collect::<Result<_>>()?)
        }
        "tail" => match op(&mut rest)? {
            Op::Call(callee) => Flow::TailCall(callee),
            _ => bail!("`tail` needs a call"),
        },
        "trap" => {
            let trap = Trap::ALL.into_iter().find(|trap| rest == [trap.name()]);
            rest = &[];
            Flow::Trap(trap.context("an unknown trap")?)
        }
        _ => return Ok(None),
    };
    *line = rest;
    Ok(Some(flow))
}

fn op(line: &mut Line) -> Result<Op> {
    let (name, rest) = line.split_first().context("expected an operation")?;
    let mut op = *OPS.get(*name).with_context(|| format!("no operation `{name}`"))?;
    *line = rest;
    for setting in bracketed(line, "[", "]")?.chunks(3) {
        let [key, "=", value] = setting else { bail!("expected `name=number`") };
        let mut value = Some(number(value)?);
        op.visit_immediates(|name, immediate| {
            if let Some(value) = value.take_if(|_| name == *key) {
                immediate.set(value);
            }
        });
        if value.is_some() {
            bail!("`{name}` has no `{key}`");
        }
    }
    Ok(op)
}

fn ty(name: &str) -> Result<Type> {
    super::print::named_type(name).with_context(|| format!("no type `{name}`"))
}

fn number(text: &str) -> Result<u128> {
    match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16),
        None => text.parse().or_else(|_| text.parse().map(i128::cast_unsigned)),
    }
    .with_context(|| format!("`{text}` is not a number"))
}
