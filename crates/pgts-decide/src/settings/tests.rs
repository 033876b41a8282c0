use serde_json::{Value as Json, json};

use super::*;

fn with(settings: Settings, changes: Json) -> Result<Settings, String> {
    let changed = settings.with(changes.as_object().unwrap());
    changed.map_err(|cause| cause.to_string())
}

#[test]
fn settings_of_the_first_release_are_linear() {
    let stored = r#"{"draws":32,"floor":0.1,"exploration":0.5,"max_rows":500,
        "half_life":{"seconds":60.0},"retire_after":null,"prior":{"shared_constant":2.5,
        "feature_slope":0.5,"shared_slope":0.25,"arm_constant":1.5,"arm_residual":1.0,
        "arm_slope":1.0,"slot":1.0}}"#;
    let expected = Settings {
        draws: 32,
        floor: 0.1,
        max_rows: 500,
        half_life: Some(Span::Seconds(60.0)),
        model: Model::Linear,
        ..Settings::default()
    };
    assert_eq!(serde_json::from_str::<Settings>(stored).unwrap(), expected);
}

#[test]
fn every_setting_is_set_and_read_by_name() {
    for setting in Settings::ALL {
        let value = match setting.kind {
            SettingKind::Count { min, .. } => json!(min),
            SettingKind::Fraction | SettingKind::Duration => json!(0.25),
            SettingKind::Metrics => json!({"sale": "rate"}),
            SettingKind::Goal => json!({"reward": -1.0}),
            SettingKind::Limits => json!({"reward": 0.5}),
            SettingKind::Flag => json!(true),
            SettingKind::Choice(names) => json!(names[1]),
            SettingKind::Span => json!({"seconds": 5.0}),
            SettingKind::Scales => json!(PriorScales {
                slot: 3.0,
                ..PriorScales::default()
            }),
        };
        let mut settings = Settings::default();
        assert!(settings.set(setting.name, json!("nonsense")).is_err());
        assert!(settings.set(setting.name, json!(-1)).is_err());
        assert_eq!(settings, Settings::default());
        settings.set(setting.name, value.clone()).unwrap();
        assert_eq!(settings.get(setting.name), Some(value));
        assert_eq!(with(Settings::default(), json!(settings)), Ok(settings));
    }
    let error = with(Settings::default(), json!({"drawz": 1})).unwrap_err();
    assert!(error.starts_with("there is no setting \"drawz\""));
}

#[test]
fn a_prior_means_a_linear_model() {
    let fixed = with(Settings::default(), json!({"prior": {"slot": 2}})).unwrap();
    assert_eq!((fixed.model, fixed.prior.slot), (Model::Linear, 2.0));
    assert_eq!(
        with(fixed, json!({"model": "auto"})),
        Ok(Settings::default())
    );
    assert!(with(fixed, json!({"model": "auto", "prior": {"slot": 2}})).is_err());
    assert!(with(fixed, json!({"prior": {"slott": 2}})).is_err());
}
