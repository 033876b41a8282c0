# Each alert is quiet at first, and then fires: promtool test rules deploy/alerts.test.yml

rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="pgts"}
        values: 1x10 0x10
    promql_expr_test:
      - expr: &Down ALERTS{alertname="PgtsDown", alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: *Down
        eval_time: 14m
        exp_samples:
          - labels: ALERTS{alertname="PgtsDown", alertstate="firing", job="pgts", severity="critical"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_request_duration_seconds_count{job="pgts", status="200"}
        values: 0+100x40
      - series: pgts_request_duration_seconds_count{job="pgts", status="503"}
        values: 0+1x20 40+20x19
    promql_expr_test:
      - expr: &RequestsFailing ALERTS{alertname="PgtsRequestsFailing", alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: *RequestsFailing
        eval_time: 35m
        exp_samples:
          - labels: ALERTS{alertname="PgtsRequestsFailing", alertstate="firing", job="pgts", severity="critical"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_request_duration_seconds_bucket{job="pgts", route="/v1/bandits/{name}/decisions", le="0.128"}
        values: 0+100x20 2090+90x19
      - series: pgts_request_duration_seconds_bucket{job="pgts", route="/v1/bandits/{name}/decisions", le="0.512"}
        values: 0+100x40
      - series: pgts_request_duration_seconds_bucket{job="pgts", route="/v1/bandits/{name}/decisions", le="+Inf"}
        values: 0+100x40
    promql_expr_test:
      - expr: &DecisionsSlow ALERTS{alertname="PgtsDecisionsSlow", alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: *DecisionsSlow
        eval_time: 38m
        exp_samples:
          - labels: ALERTS{alertname="PgtsDecisionsSlow", alertstate="firing", job="pgts", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_learner{job="pgts", instance="one"}
        values: 1x10 0x10
      - series: pgts_learner{job="pgts", instance="two"}
        values: 0x20
    promql_expr_test:
      - expr: &NoLearner ALERTS{alertname="PgtsNoLearner", alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: *NoLearner
        eval_time: 18m
        exp_samples:
          - labels: ALERTS{alertname="PgtsNoLearner", alertstate="firing", job="pgts", severity="critical"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_next_key_expiry_seconds{job="pgts"}
        values: 605400-60x20
    promql_expr_test:
      - expr: &KeyExpiring ALERTS{alertname="PgtsKeyExpiring", alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: *KeyExpiring
        eval_time: 12m
        exp_samples:
          - labels: ALERTS{alertname="PgtsKeyExpiring", alertstate="firing", job="pgts", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_learning_stopped{job="pgts", bandit="shop"}
        values: 0x10 1x10
    promql_expr_test:
      - expr: &LearningStopped ALERTS{alertname="PgtsLearningStopped", alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: *LearningStopped
        eval_time: 18m
        exp_samples:
          - labels: ALERTS{alertname="PgtsLearningStopped", alertstate="firing", job="pgts", bandit="shop", severity="critical"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_backlog{job="pgts", bandit="shop"}
        values: 200000x90
      - series: pgts_paused{job="pgts", bandit="shop"}
        values: 1x40 0x50
    promql_expr_test:
      - expr: &LearningBehind ALERTS{alertname="PgtsLearningBehind", alertstate="firing"}
        eval_time: 40m
        exp_samples: []
      - expr: *LearningBehind
        eval_time: 75m
        exp_samples:
          - labels: ALERTS{alertname="PgtsLearningBehind", alertstate="firing", job="pgts", bandit="shop", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_decisions_total{job="pgts", bandit="shop"}
        values: 0+100x240
      - series: pgts_rewards_total{job="pgts", bandit="shop"}
        values: 0+3x120 360x120
      - series: pgts_decisions_total{job="pgts", bandit="quiet"}
        values: 0+1x240
      - series: pgts_rewards_total{job="pgts", bandit="quiet"}
        values: 0x60 3x180
    promql_expr_test:
      - expr: &RewardsStopped ALERTS{alertname="PgtsRewardsStopped", alertstate="firing"}
        eval_time: 150m
        exp_samples: []
      - expr: *RewardsStopped
        eval_time: 200m
        exp_samples:
          - labels: ALERTS{alertname="PgtsRewardsStopped", alertstate="firing", job="pgts", bandit="shop", severity="critical"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_rewards_total{job="pgts", bandit="shop"}
        values: 0+20x180
      - series: pgts_late_rewards_total{job="pgts", bandit="shop"}
        values: 0+1x180
      - series: pgts_refused_rewards_total{job="pgts", bandit="shop"}
        values: 0x180
      - series: pgts_unmatched_rewards_total{job="pgts", bandit="shop"}
        values: 0x90 10+10x89
    promql_expr_test:
      - expr: &RewardsRejected ALERTS{alertname="PgtsRewardsRejected", alertstate="firing"}
        eval_time: 90m
        exp_samples: []
      - expr: *RewardsRejected
        eval_time: 130m
        exp_samples:
          - labels: ALERTS{alertname="PgtsRewardsRejected", alertstate="firing", job="pgts", bandit="shop", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_decisions_total{job="pgts", bandit="shop"}
        values: 0+100x360
      - series: pgts_skewed_features_total{job="pgts", bandit="shop", feature="age", kind="missing"}
        values: 0+5x150 850+100x209
    promql_expr_test:
      - expr: &FeatureSkewed ALERTS{alertname="PgtsFeatureSkewed", alertstate="firing"}
        eval_time: 150m
        exp_samples: []
      - expr: *FeatureSkewed
        eval_time: 320m
        exp_samples:
          - labels: ALERTS{alertname="PgtsFeatureSkewed", alertstate="firing", job="pgts", bandit="shop", feature="age", kind="missing", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_lift{job="pgts", bandit="shop", figure="high"}
        values: 0.01x30 -0.01x30
      - series: pgts_lift{job="pgts", bandit="shop", figure="low"}
        values: -0.05x60
      - series: pgts_lift{job="pgts", bandit="shop", figure="high", metric="cost"}
        values: -1x60
    promql_expr_test:
      - expr: &WorseThanBaseline ALERTS{alertname="PgtsWorseThanBaseline", alertstate="firing"}
        eval_time: 30m
        exp_samples: []
      - expr: *WorseThanBaseline
        eval_time: 50m
        exp_samples:
          - labels: ALERTS{alertname="PgtsWorseThanBaseline", alertstate="firing", job="pgts", bandit="shop", severity="warning"}
            value: 1

  - interval: 1m
    input_series:
      - series: pgts_limit_use{job="pgts", bandit="shop", metric="cost", bound="at_most"}
        values: 1.02x90 1.3x90
      - series: pgts_limit_use{job="pgts", bandit="shop", metric="clicks", bound="at_least"}
        values: 2x180
    promql_expr_test:
      - expr: &LimitBroken ALERTS{alertname="PgtsLimitBroken", alertstate="firing"}
        eval_time: 90m
        exp_samples: []
      - expr: *LimitBroken
        eval_time: 160m
        exp_samples:
          - labels: ALERTS{alertname="PgtsLimitBroken", alertstate="firing", job="pgts", bandit="shop", metric="cost", severity="warning"}
            value: 1
