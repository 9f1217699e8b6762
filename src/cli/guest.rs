//! The flags that say how a guest is started.

use std::path::Path;

use anyhow::{Context, Result};
use hoist::host::{Dir, Invocation};

#[derive(clap::Args)]
pub struct Access {
    /// Let the guest read and write a folder
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    dirs: Vec<Dir>,
    /// Set an environment variable for the guest
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

impl Access {
    pub fn invocation(&self, program: &Path, args: &[String]) -> Invocation {
        Invocation {
            name: program.file_name().unwrap_or_default().to_string_lossy().into(),
            args: args.into(),
            env: self.env.clone(),
            dirs: self.dirs.clone(),
            invoke: None,
        }
    }
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

#[derive(clap::Args)]
pub struct Guest {
    #[command(flatten)]
    access: Access,
    /// Call this export with ARGS, in place of the command's entry point
    #[arg(long, value_name = "FUNCTION")]
    invoke: Option<String>,
    /// A module or component, binary or text. All that follows it goes to the guest
    #[arg(value_names = ["IN", "ARGS"], required = true, num_args = 1.., trailing_var_arg = true)]
    command: Vec<String>,
}

impl Guest {
    pub fn path(&self) -> &Path {
        Path::new(&self.command[0])
    }

    pub fn invocation(&self) -> Invocation {
        let invocation = self.access.invocation(self.path(), &self.command[1..]);
        Invocation { invoke: self.invoke.clone(), ..invocation }
    }
}
