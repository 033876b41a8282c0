//! A flag for each of a new model's settings, made from the library's one table of them.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use pgts::{Setting, SettingKind, Settings};
use pgts_data::logs::parse_span;
use serde_json::{Map, Value as Json, json};

use crate::log_flags::parse_duration;

/// These also say how to read a log, so they are among its flags.
const LOG_FLAGS: [&str; 5] = ["outcome", "reward_window", "metrics", "goal", "limits"];

/// The settings that were given, by name.
pub struct NewModel(pub Map<String, Json>);

fn own_settings() -> impl Iterator<Item = &'static Setting> {
    Settings::ALL
        .iter()
        .filter(|setting| !LOG_FLAGS.contains(&setting.name))
}

/// `--model` is the file to write, so that setting goes by another name.
fn flag(setting: &Setting) -> String {
    match setting.name {
        "model" => "kind".into(),
        name => name.replace('_', "-"),
    }
}

fn argument(setting: &Setting) -> Arg {
    let argument = Arg::new(flag(setting))
        .long(flag(setting))
        .help(setting.help.trim_end_matches('.'));
    let default = Settings::default().get(setting.name).unwrap_or_default();
    let default = default.as_f64().map_or_else(
        || default.as_str().unwrap_or_default().into(),
        |number| number.to_string(),
    );
    let with_default = |argument: Arg| argument.default_value(default);
    match setting.kind {
        SettingKind::Count { .. } => with_default(argument)
            .value_name("N")
            .value_parser(|text: &str| text.parse::<u64>().map(Json::from)),
        SettingKind::Fraction => {
            // A factor and a share have always had different letters.
            let letter = if setting.name == "exploration" {
                "X"
            } else {
                "P"
            };
            with_default(argument)
                .value_name(letter)
                .value_parser(|text: &str| text.parse::<f64>().map(Json::from))
        }
        SettingKind::Flag => argument
            .action(ArgAction::SetTrue)
            .value_parser(|text: &str| text.parse::<bool>().map(Json::from)),
        SettingKind::Choice(names) => with_default(argument)
            .value_name("NAME")
            .value_parser(PossibleValuesParser::new(names).map(Json::from)),
        SettingKind::Span => argument
            .value_name("7d|N")
            .value_parser(|text: &str| parse_span(text).map(|span| json!(span))),
        SettingKind::Duration => argument
            .value_name("7d")
            .value_parser(|text: &str| parse_duration(text).map(Json::from)),
        SettingKind::Scales => argument.value_name("NAME=X,…").value_parser(scales),
        _ => argument
            .value_name("JSON")
            .value_parser(|text: &str| text.parse::<Json>()),
    }
}

/// Reads `arm_slope=0.5,slot=2`, or the same as JSON.
fn scales(text: &str) -> Result<Json, &'static str> {
    let scale = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        Some((
            name.trim().replace('-', "_"),
            Json::from(value.trim().parse::<f64>().ok()?),
        ))
    };
    let scales = serde_json::from_str(text)
        .ok()
        .or_else(|| text.split(',').map(scale).collect());
    scales
        .map(Json::Object)
        .ok_or("give scales by name, such as arm_slope=0.5,arm_constant=1")
}

impl clap::Args for NewModel {
    fn augment_args(command: Command) -> Command {
        let arguments =
            own_settings().map(|setting| argument(setting).help_heading("Settings of a new model"));
        let group = ArgGroup::new("settings")
            .multiple(true)
            .args(own_settings().map(flag));
        command.args(arguments).group(group)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for NewModel {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = own_settings().filter_map(|setting| {
            let flag = flag(setting);
            let value = matches.get_one::<Json>(&flag)?;
            (matches.value_source(&flag) == Some(ValueSource::CommandLine))
                .then(|| (setting.name.into(), value.clone()))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}
