//! The `pgts` binary, run as a user would run it.

mod awkward;
mod choose;
mod compare;
mod fields;
mod fit;
mod logs;
mod simd;
mod simulate;

use std::process::{Command, Output};

use pgts_testing::shared;
use serde_json::Value;
use tempfile::TempDir;

/// An empty folder to run commands in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    /// A folder that holds a copy of a public data set, or `None` after a visible notice.
    fn with_shared(self, name: &str, source: &str) -> Option<Self> {
        Some(self.with(name, std::fs::read(shared(source)?).unwrap()))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, command: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_pgts"))
            .args(shlex::split(command).unwrap())
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    /// Standard output and standard error of a command that must succeed.
    #[track_caller]
    fn text(&self, command: &str) -> (String, String) {
        let output = self.run(command);
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{command}: {errors}");
        (String::from_utf8(output.stdout).unwrap(), errors)
    }

    #[track_caller]
    fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{command} --json")).0).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, command: &str, cause: &str) {
        let output = self.run(command);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{command}: {errors}");
        assert!(
            errors.contains(cause),
            "{command}: {errors:?} lacks {cause:?}"
        );
        assert!(output.stdout.is_empty());
    }
}

/// One field of each object in a JSON list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[field])
        .collect()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().expect("a finite number")
}
