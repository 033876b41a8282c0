//! The settings that a bandit passes on to its model. They come from the library's one table.

use std::sync::Arc;

use pgts::{Model, Setting, SettingKind, Span};
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};

use super::period::Period;
use crate::error::{Error, Result};
use crate::time::Time;

/// The server joins rewards and schedules refreshes itself.
const NOT_PASSED_ON: [&str; 2] = ["reward_window", "background"];

pub fn table() -> impl Iterator<Item = &'static Setting> {
    pgts::Settings::ALL
        .iter()
        .filter(|setting| !NOT_PASSED_ON.contains(&setting.name))
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct ModelSettings {
    /// As shown: a length of time keeps its spelling, and a prior that was never given is null.
    spelt: Arc<Map<String, Value>>,
    #[serde(skip)]
    pub values: pgts::Settings,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self::of(&pgts::Settings::default())
    }
}

impl ModelSettings {
    pub fn of(values: &pgts::Settings) -> Self {
        let mut settings = Self {
            spelt: Arc::default(),
            values: *values,
        };
        (settings.values.reward_window, settings.values.background) = (None, false);
        for &Setting { name, kind, .. } in table() {
            let value = values.get(name).unwrap_or_default();
            let value = match (kind, serde_json::from_value(value.clone())) {
                (SettingKind::Span, Ok(Span::Events(events))) => json!(events),
                (SettingKind::Span, Ok(Span::Seconds(seconds))) => {
                    json!(Period::from_seconds(seconds))
                }
                (SettingKind::Scales, _) if values.model == Model::Auto => Value::Null,
                _ => value,
            };
            Arc::make_mut(&mut settings.spelt).insert(name.into(), value);
        }
        settings
    }

    pub fn with(&self, changes: &Map<String, Value>) -> Result<Self> {
        let mut plain = changes.clone();
        for &Setting { name, .. } in table().filter(|setting| setting.kind == SettingKind::Span) {
            if let Some(span) = plain
                .get_mut(name)
                .filter(|span| !span.is_null() && !span.is_number())
            {
                let period = Period::try_from(span.take()).map_err(|cause| {
                    Error::Invalid(format!("{name}: {cause}, or a number of events"))
                })?;
                *span = json!(Span::Seconds(period.seconds()));
            }
        }
        let limits = plain.get_mut("limits").and_then(Value::as_object_mut);
        for (metric, limit) in limits.into_iter().flatten() {
            let blame = |cause: String| Error::Invalid(format!("limits: {metric:?}: {cause}"));
            if let Some(per) = limit.get_mut("per").filter(|per| per.is_string()) {
                let period =
                    Period::try_from(per.take()).map_err(|cause| blame(cause.to_string()))?;
                *per = json!(period.seconds());
            }
            if let Some(start) = limit.get_mut("start").filter(|start| start.is_string()) {
                let time: Time = serde_json::from_value(start.take())
                    .map_err(|cause| blame(cause.to_string()))?;
                *start = json!(time.seconds().map_err(|cause| blame(cause.to_string()))?);
            }
        }
        let mut changed = Self::of(&self.values.with(&plain)?);
        for &Setting { name, kind, .. } in table() {
            let given = changes.get(name).unwrap_or(&self.spelt[name]);
            if (kind == SettingKind::Span && given.is_string())
                || (kind == SettingKind::Scales && given.is_null())
                || matches!(kind, SettingKind::Goal | SettingKind::Limits)
            {
                Arc::make_mut(&mut changed.spelt)[name] = given.clone();
            }
        }
        Ok(changed)
    }

    /// The settings that differ, each with its value `from` and `to`.
    pub fn changes_to(&self, new: &Self) -> Map<String, Value> {
        let changed =
            table().filter(|setting| self.values.get(setting.name) != new.values.get(setting.name));
        changed
            .map(|&Setting { name, .. }| {
                (
                    name.into(),
                    json!({"from": self.spelt[name], "to": new.spelt[name]}),
                )
            })
            .collect()
    }

    /// What a model with the `current` settings should have. Unless a prior was given, its own stays.
    pub fn applied_to(&self, current: &pgts::Settings) -> pgts::Settings {
        let mut wanted = self.values;
        // An uploaded file may hold decisions that were waiting under it.
        wanted.reward_window = current.reward_window;
        if wanted.model == Model::Linear && self.spelt["prior"].is_null() {
            wanted.prior = current.prior;
        }
        wanted
    }
}

pub fn schema(setting: &Setting) -> ObjectBuilder {
    let of = |types: &[Type]| {
        ObjectBuilder::new().schema_type(SchemaType::from_iter(types.iter().cloned()))
    };
    let single = |kind: Type| ObjectBuilder::new().schema_type(kind);
    let schema = match setting.kind {
        SettingKind::Count { min, max } => single(Type::Integer)
            .minimum(Some(min))
            .maximum((max < usize::MAX).then_some(max)),
        SettingKind::Fraction => single(Type::Number).minimum(Some(0)).maximum(Some(1)),
        SettingKind::Flag => single(Type::Boolean),
        SettingKind::Choice(choices) => {
            single(Type::String).enum_values(Some(choices.iter().copied()))
        }
        SettingKind::Scales => {
            of(&[Type::Object, Type::Null]).additional_properties(Some(single(Type::Number)))
        }
        SettingKind::Metrics => of(&[Type::Object, Type::Null]).additional_properties(Some(
            single(Type::String).enum_values(Some(["rate", "amount"])),
        )),
        SettingKind::Goal => of(&[Type::Object, Type::String, Type::Null])
            .additional_properties(Some(single(Type::Number))),
        SettingKind::Limits => of(&[Type::Object, Type::Null])
            .additional_properties(Some(of(&[Type::Number, Type::Object]))),
        _ => of(&[Type::Number, Type::String, Type::Null]),
    };
    schema.description(Some(setting.help))
}
