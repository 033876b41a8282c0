//! The `pgts` command line, as a function of its arguments.
//!
//! The commands and their flags are the public interface. This library is internal: it serves the
//! binary and the Python package.

mod apply;
mod choose;
mod columns;
mod compare;
mod convert;
mod covertype;
mod demo;
mod evaluate;
mod fit;
mod inspect;
mod log_flags;
mod metric_flags;
mod news;
mod output;
mod replay;
mod serve;
mod settings;
mod simulate;
#[cfg(test)]
mod snapshot;
mod terminal;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Context;
use clap::{Parser, Subcommand};

const BAD_INPUT: u8 = 2;

/// Thompson sampling from the exact posterior of a logistic model
#[derive(Parser)]
#[command(name = "pgts", bin_name = "pgts", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use; the results do not depend on it [default: every core]
    #[arg(long, global = true, display_order = 100, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Simulate(simulate::Arguments),
    Fit(fit::Arguments),
    Replay(replay::Arguments),
    Evaluate(evaluate::Arguments),
    Train(train::Arguments),
    Choose(choose::Arguments),
    Inspect(inspect::Arguments),
    Compare(compare::Arguments),
    Convert(convert::Arguments),
    Serve(serve::Arguments),
    Apply(apply::Arguments),
    Demo(demo::Arguments),
    News(news::Arguments),
    CovertypeArms(covertype::Arguments),
}

/// Runs a command and returns its exit status: 0, or 2 after a message on standard error.
///
/// The first argument is the program's name. The process is never ended from here.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let words: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    let Err(error) = dispatch(&arguments, &output::command_line(&words)) else {
        return 0;
    };
    // A reader such as `head` has seen all that it wants.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return 0;
    }
    let _ = writeln!(io::stderr(), "error: {error:#}");
    BAD_INPUT
}

fn dispatch(arguments: &Arguments, command_line: &str) -> anyhow::Result<()> {
    pgts_simd::SimdPath::requested().map_err(anyhow::Error::msg)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.unwrap_or(0).into());
    pool.build()
        .context("cannot start the threads")?
        .install(|| match &arguments.command {
            Command::Simulate(arguments) => simulate::run(arguments, command_line),
            Command::Fit(arguments) => fit::run(arguments, command_line),
            Command::Replay(arguments) => replay::run(arguments, command_line),
            Command::Evaluate(arguments) => evaluate::run(arguments, command_line),
            Command::Train(arguments) => train::run(arguments),
            Command::Choose(arguments) => choose::run(arguments),
            Command::Inspect(arguments) => inspect::run(arguments, command_line),
            Command::Compare(arguments) => compare::run(arguments),
            Command::Convert(arguments) => convert::run(arguments),
            Command::Serve(serving) => serve::run(serving, arguments.threads),
            Command::Apply(arguments) => apply::run(arguments),
            Command::Demo(arguments) => demo::run(arguments),
            Command::News(arguments) => news::run(arguments),
            Command::CovertypeArms(arguments) => covertype::run(arguments),
        })
}
