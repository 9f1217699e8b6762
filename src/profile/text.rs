//! The file that a profile is kept in. Users store these: every later release has to read version 1.

use super::{Counts, FunctionId, Kind, Profile, Site, Tally, hex};
use anyhow::{Context, Result, bail, ensure};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

const MAGIC: &str = "hoist-profile";
const VERSION: u64 = 1;
const KINDS: [(&str, Kind); 4] =
    [("branch", Kind::Branch), ("table", Kind::Table), ("loop", Kind::Loop), ("call", Kind::Call)];

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MAGIC} {VERSION}\ninput {} {}", hex(&self.digest), self.name)?;
        for (module, index) in &self.unmeasured {
            writeln!(f, "unmeasured {module} {index}")?;
        }
        for ((module, index), Counts { calls, sites }) in &self.functions {
            writeln!(f, "function {module} {index} {calls}")?;
            for (Site { offset, kind }, Tally { total, counts }) in sites {
                match (kind, KINDS.iter().find(|(_, other)| other == kind)) {
                    (Kind::Local(local), _) => write!(f, "  local {offset} {local} {total}")?,
                    (_, row) => write!(f, "  {} {offset} {total}", row.ok_or(fmt::Error)?.0)?,
                }
                counts.iter().try_for_each(|(key, count)| write!(f, " {key}:{count}"))?;
                writeln!(f)?;
            }
        }
        writeln!(f, "end")
    }
}

impl Profile {
    /// Reads the contents of a file.
    ///
    /// # Errors
    ///
    /// If it is no profile, is damaged, or is in a later version of the format.
    pub fn parse(bytes: &[u8]) -> Result<Profile> {
        let text = str::from_utf8(bytes).context("not a profile, or not saved as UTF-8 text")?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let lines = (1..).zip(lines.map(|line| Vec::from_iter(line.split_whitespace())));
        let mut lines =
            lines.filter(|(_, words)| words.first().is_some_and(|w| !w.starts_with('#')));
        let damaged = |line: usize| format!("the profile is damaged at line {line}");
        let (line, first) = lines.next().context("not a profile: the file is empty")?;
        let [MAGIC, version, ..] = first[..] else {
            bail!("not a profile: it does not start with `{MAGIC}`");
        };
        match number(version).with_context(|| damaged(line))? {
            VERSION => {}
            0 => bail!("{}: there is no version 0", damaged(line)),
            later => bail!(
                "the profile is in version {later} of the format, and this hoist reads only up to \
                 version {VERSION}; use a newer hoist, or profile again"
            ),
        }

        const CUT: &str = "the profile is cut short: it has no `end` line";
        let (line, second) = lines.next().context(CUT)?;
        let mut reader = Reader::new(&second).with_context(|| damaged(line))?;
        loop {
            match lines.next().context(CUT)? {
                (_, words) if words == ["end"] => break,
                (line, words) => reader.line(&words).with_context(|| damaged(line))?,
            }
        }
        if let Some((line, _)) = lines.next() {
            bail!("{}: text follows `end` (files are merged by hoist, not joined)", damaged(line));
        }
        Ok(reader.profile)
    }
}

struct Reader {
    profile: Profile,
    function: Option<FunctionId>,
}

impl Reader {
    fn new(words: &[&str]) -> Result<Reader> {
        let ["input", digits, name @ ..] = words else { bail!("expected `input DIGEST NAME`") };
        let is_digest = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_digest, "a digest has 64 hexadecimal digits");
        let byte = |at: usize| u8::from_str_radix(&digits[2 * at..][..2], 16).expect("two digits");
        let (digest, name) = (std::array::from_fn(byte), name.join(" "));
        let (sources, functions, unmeasured) = Default::default();
        let profile = Profile { digest, name, sources, functions, unmeasured };
        Ok(Reader { profile, function: None })
    }

    fn line(&mut self, words: &[&str]) -> Result<()> {
        let (offset, kind, tally) = match words {
            ["unmeasured", module, index] => {
                let id = self.new_function(module, index)?;
                self.profile.unmeasured.insert(id);
                self.function = None;
                return Ok(());
            }
            ["function", module, index, calls] => {
                let id = self.new_function(module, index)?;
                let counts = Counts { calls: number(calls)?, ..Counts::default() };
                self.profile.functions.insert(id, counts);
                self.function = Some(id);
                return Ok(());
            }
            ["local", offset, local, tally @ ..] => (offset, Kind::Local(number(local)?), tally),
            [name, offset, tally @ ..] if let Some(row) = KINDS.iter().find(|it| it.0 == *name) => {
                (offset, row.1, tally)
            }
            _ => bail!("no record looks like `{}`", shown(&words.join(" "))),
        };
        let counts = self.function.and_then(|id| self.profile.functions.get_mut(&id));
        let sites = &mut counts.context("this needs a `function` line before it")?.sites;
        let site = Site { offset: number(offset)?, kind };
        ensure!(sites.insert(site, read_tally(tally)?).is_none(), "the site is listed twice");
        Ok(())
    }

    fn new_function(&self, module: &str, index: &str) -> Result<FunctionId> {
        let (id, Profile { functions, unmeasured, .. }) =
            ((number(module)?, number(index)?), &self.profile);
        let is_new = !functions.contains_key(&id) && !unmeasured.contains(&id);
        ensure!(is_new, "the function is listed twice");
        Ok(id)
    }
}

fn read_tally(words: &[&str]) -> Result<Tally> {
    let (total, pairs) = words.split_first().context("the total is missing")?;
    let (mut tally, mut sum) = (Tally { total: number(total)?, ..Tally::default() }, 0u64);
    for pair in pairs {
        let expected = || format!("expected KEY:COUNT, and found `{}`", shown(pair));
        let (key, count) = pair.split_once(':').with_context(expected)?;
        let (key, count) = (number(key)?, number(count)?);
        ensure!(tally.counts.insert(key, count).is_none(), "the key {key} is listed twice");
        sum = sum.saturating_add(count);
    }
    ensure!(sum <= tally.total, "the counts add up to more than their total");
    Ok(tally)
}

fn number<T: FromStr>(word: &str) -> Result<T> {
    word.parse().ok().with_context(|| format!("`{}` is not a number in range", shown(word)))
}

/// Enough of someone else's text to find it by, made safe for a terminal.
fn shown(text: &str) -> String {
    text.chars().take(40).flat_map(char::escape_debug).collect()
}
