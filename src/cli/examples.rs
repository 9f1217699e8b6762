//! The examples at the end of each command's help.

use std::fmt::Write;

/// A command line without `hoist`, and what it does.
const EXAMPLES: &[(&str, &str)] = &[
    ("opt app.wasm -o fast.wasm", "Better Wasm, for any engine"),
    ("opt --for fuel --max-size 256000 app.wasm -o app.wasm", "Fewer billed operators, in place"),
    ("opt --enable simd --text app.wasm -o -", "Read the code, with vectors"),
    ("compile -W fuel=1 app.wasm -o app.cwasm", "For `wasmtime run -W fuel=N --allow-precompiled`"),
    ("compile --like empty.cwasm app.wasm -o app.cwasm", "For the engine that made empty.cwasm"),
    ("run --dir data app.wasm data/input.txt", "A WASI command with a folder"),
    ("run --invoke sum app.wasm 1 2", "One export"),
    ("bench --setting sandbox app.wasm", "With fuel and bounds checks"),
    ("bench --json --rounds 20 --invoke sum app.wasm 1 2", "Every time, for a script"),
    ("check app.wasm", "Both of hoist's outputs against stock Wasmtime"),
    ("check app.wasm other.wasm", "Wasm from any tool"),
    ("fuzz --seed 1 --time 600", "Ten minutes that can be repeated"),
    ("profile -o app.profile app.wasm typical.txt", "Counts, for `--profile app.profile`"),
    ("explain app.wasm --html app.html", "A page with every loop nest"),
    ("explain --profile app.profile app.wasm", "The hottest functions first"),
    ("explain --wasm --function main --ir app.wasm", "What `opt` makes of one function"),
    ("completions bash", "Save this as ~/.local/share/bash-completion/completions/hoist"),
];

/// Each subcommand gets its own examples, and `command` itself the first of each.
pub fn add(command: clap::Command) -> clap::Command {
    let name = |line: &'static str| line.split(' ').next();
    let firsts = EXAMPLES.chunk_by(|a, b| name(a.0) == name(b.0)).map(|group| &group[0]);
    command.after_help(section(firsts)).mut_subcommands(|command| {
        let own = section(EXAMPLES.iter().filter(|it| name(it.0) == Some(command.get_name())));
        command.after_help(own)
    })
}

fn section<'a>(examples: impl Iterator<Item = &'a (&'a str, &'a str)>) -> clap::builder::StyledStr {
    let (mut text, styles) = (clap::builder::StyledStr::new(), clap::builder::Styles::default());
    let heading = styles.get_header();
    _ = write!(text, "{heading}Examples:{heading:#}");
    examples.for_each(|(line, what)| text.push_str(&format!("\n  hoist {line}\n          {what}")));
    text
}

#[test]
fn every_command_has_examples_and_they_parse() {
    let command = super::Command::described();
    for (line, _) in EXAMPLES {
        let words = ["hoist"].into_iter().chain(line.split(' '));
        command
            .clone()
            .try_get_matches_from(words)
            .unwrap_or_else(|error| panic!("{line}: {error}"));
    }
    for command in command.get_subcommands() {
        assert!(command.get_after_help().unwrap().to_string().contains("hoist "), "{command}");
    }
}
