//! Which source map `hoist opt` reads, where it writes the new one, and how the output names that.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hoist::SourceMap;

use super::input::{self, Input};

#[derive(clap::Args)]
#[command(next_help_heading = "Debug information")]
pub struct DebugFlags {
    /// Leave DWARF out, instead of rewriting it
    #[arg(long)]
    pub strip_dwarf: bool,
    /// The input's source map [default: the one that it names, if that is beside it]
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    input_source_map: Option<PathBuf>,
    /// Where to write the new source map [default: OUT.map]
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    output_source_map: Option<PathBuf>,
    /// The URL by which the output names that [default: the input's, with the new file name]
    #[arg(long, value_name = "URL")]
    output_source_map_url: Option<String>,
}

impl DebugFlags {
    /// The map of `input`, if there is one, and where its successor goes. `output` is `None` if it
    /// is no file.
    pub fn source_map(
        &self,
        input: &Input,
        output: Option<&Path>,
    ) -> Result<Option<(SourceMap, PathBuf)>> {
        let is_asked = self.output_source_map.is_some() || self.output_source_map_url.is_some();
        let beside_output = output.map(|path| path.with_added_extension("map"));
        let place = self.output_source_map.clone().or(beside_output);
        let map = match &self.input_source_map {
            Some(path) => Some(read(path)?),
            None => place.as_ref().and_then(|_| named_by(input)),
        };
        let Some(mut map) = map else {
            ensure!(
                !is_asked,
                "the input has no usable source map; name one with --input-source-map"
            );
            return Ok(None);
        };
        let (old_url, input) = (SourceMap::url_in(input.bytes()), input.file());
        let place = place.context("the output is no file, so --output-source-map is needed")?;
        let is_module =
            |module: Option<&Path>| module.is_some_and(|it| absolute(it) == absolute(&place));
        ensure!(
            !is_module(input) && !is_module(output),
            "the source map would overwrite the module"
        );
        map.url =
            self.output_source_map_url.clone().or_else(|| Some(new_url(old_url?, output, &place)));
        Ok(Some((map, place)))
    }
}

/// Nobody has asked for this map, so its damage is no reason to fail.
pub fn named_by(input: &Input) -> Option<SourceMap> {
    let path = beside(input.file()?, SourceMap::url_in(input.bytes())?)?;
    read(&path).inspect_err(|error| eprintln!("notice: {error:#}")).ok()
}

fn read(path: &Path) -> Result<SourceMap> {
    SourceMap::parse(&input::read(path)?)
        .with_context(|| format!("cannot use the source map {path:?}"))
}

fn absolute(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

/// The folders of a URL with their last slash, and its file name.
fn split(url: &str) -> (&str, &str) {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// The URL is the module author's text, so only its file name counts, and nothing is fetched.
fn beside(module: &Path, url: &str) -> Option<PathBuf> {
    let name = split(url).1;
    let decoded = percent_decoded(name);
    let paths =
        [name, &decoded].map(|name| Some(module.with_file_name(Path::new(name).file_name()?)));
    paths.into_iter().flatten().find(|path| path.is_file())
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_at_checked(2).map(|(digits, rest)| (u8::from_str_radix(digits, 16), rest))
        {
            Some((Ok(byte), rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            _ => bytes.extend(format!("%{part}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// A URL that starts at a server keeps its folders. Another becomes the way from `output` to `map`.
fn new_url(old: &str, output: Option<&Path>, map: &Path) -> String {
    let escaped = |name: &std::ffi::OsStr| {
        let escape = |letter| match letter {
            '%' | ' ' | '?' | '#' | ':' => format!("%{:02X}", u32::from(letter)),
            _ => letter.to_string(),
        };
        String::from_iter(name.to_string_lossy().chars().map(escape))
    };
    let (folders, name) = (split(old).0, escaped(map.file_name().unwrap_or_default()));
    if folders.starts_with('/') || (folders.contains("://") && !old.starts_with("data:")) {
        return format!("{folders}{name}");
    }
    let folder = |file: &Path| absolute(&file.with_file_name("."));
    let (from, to) = (folder(output.unwrap_or(map)), folder(map));
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| "..".into());
    Vec::from_iter(up.chain(to.iter().skip(shared).map(escaped)).chain([name])).join("/")
}
