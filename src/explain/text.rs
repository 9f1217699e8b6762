//! An explanation as text, with each loop indented under what is around it.

use super::{Explanation, Function, Region, Remark};
use std::fmt::{self, Display, Formatter, Write};

/// Deeper loops are indented no further.
const DEEPEST: usize = 16;

/// A module's text, in a form that is safe on a terminal.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '\'' | '"' | '\\' => f.write_char(letter),
            _ => write!(f, "{}", letter.escape_debug()),
        })
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let several_modules = self.functions.iter().any(|function| function.module > 0);
        for function in &self.functions {
            if several_modules {
                write!(f, "module {}, ", function.module)?;
            }
            write!(f, "{function}")?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "function {}", self.index)?;
        self.name.iter().try_for_each(|name| write!(f, " ({})", Escaped(name)))?;
        place(f, &self.region, "calls")?;
        match &self.reason {
            Some(why) => writeln!(f, ": declined: {why}")?,
            None => writeln!(f, ": {}, steps {}", self.fate, self.steps)?,
        }
        remarks(f, &self.region.remarks, 4)?;
        for inner in &self.loops {
            let indent = 4 * (DEEPEST.min(inner.depth as usize) + 1);
            write!(f, "{:indent$}loop", "")?;
            place(f, &inner.region, "rounds")?;
            writeln!(f)?;
            remarks(f, &inner.region.remarks, indent + 4)?;
        }
        self.ir.iter().try_for_each(|ir| writeln!(f, "\n{}\n", ir.trim_end()))
    }
}

fn place(f: &mut Formatter<'_>, region: &Region, unit: &str) -> fmt::Result {
    write!(f, " at {:#x}", region.offset)?;
    region.source.iter().try_for_each(|source| write!(f, ", {}", Escaped(source)))?;
    match region.runs.zip(region.heat) {
        Some((runs, heat)) => write!(f, ", {runs} {unit}, {:.1}% of the run", 100.0 * heat),
        None => Ok(()),
    }
}

fn remarks(f: &mut Formatter<'_>, remarks: &[Remark], indent: usize) -> fmt::Result {
    for &Remark { pass, verdict, ref message, offset, ref source, count, .. } in remarks {
        write!(f, "{:indent$}{offset:#x} ", "")?;
        if let Some(name) = source.as_ref().and_then(|source| source.rsplit(['/', '\\']).next()) {
            write!(f, "{} ", Escaped(name))?;
        }
        write!(f, "{pass}: ")?;
        if verdict != "done" {
            write!(f, "{verdict}: ")?;
        }
        write!(f, "{}", Escaped(message))?;
        if count > 1 { writeln!(f, " ({count} times)") } else { writeln!(f) }?;
    }
    Ok(())
}
