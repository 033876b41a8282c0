# Prometheus alerts for a pgts server whose replicas are scraped as the job "pgts".
# Every replica gives a bandit's metrics, so the rules take the greatest.

groups:
  - name: pgts-server
    rules:
      - alert: PgtsDown
        expr: up{job="pgts"} == 0 or absent(up{job="pgts"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica does not answer its scrapes.

      - alert: PgtsRequestsFailing
        expr: |
          sum by (job) (rate(pgts_request_duration_seconds_count{status=~"5..|429"}[5m]))
            / sum by (job) (rate(pgts_request_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests fail. The database is down or full, or the server is overloaded.

      - alert: PgtsDecisionsSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(pgts_request_duration_seconds_bucket{route="/v1/bandits/{name}/decisions"}[5m])
          )) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of decisions take a quarter of a second.

      - alert: PgtsNoLearner
        expr: max by (job) (pgts_learner) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is learning.

      - alert: PgtsKeyExpiring
        expr: min by (job) (pgts_next_key_expiry_seconds) < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: A key that is in use expires within a week. GET /v1/keys says which.

  - name: pgts-bandits
    rules:
      - alert: PgtsLearningStopped
        expr: max by (job, bandit) (pgts_learning_stopped) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A failure has stopped {{ $labels.bandit }} from learning. Its dashboard gives the cause.

      - alert: PgtsLearningBehind
        expr: |
          max by (job, bandit) (pgts_backlog) > 100000
            and max by (job, bandit) (pgts_paused) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Learning has fallen behind the traffic of {{ $labels.bandit }}.

      # At the last day's rate, the last hour's decisions should have brought 20 rewards.
      - alert: PgtsRewardsStopped
        expr: |
          max by (job, bandit) (increase(pgts_rewards_total[1h])) == 0
            and max by (job, bandit) (
              increase(pgts_decisions_total[1h])
                * increase(pgts_rewards_total[1d]) / increase(pgts_decisions_total[1d])
            ) > 20
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Rewards have stopped for {{ $labels.bandit }}, which learns that as silence. Pause it, and check the tracking.

      - alert: PgtsRewardsRejected
        expr: |
          max by (job, bandit) (
            increase(pgts_unmatched_rewards_total[1h]) + increase(pgts_refused_rewards_total[1h])
              + increase(pgts_late_rewards_total[1h])
            > 10 + 0.1 * increase(pgts_rewards_total[1h])
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many rewards for {{ $labels.bandit }} are unmatched, refused or late.

      - alert: PgtsFeatureSkewed
        expr: |
          max by (job, bandit, feature, kind) (increase(pgts_skewed_features_total[1h]))
            > on (job, bandit) group_left
              10 + 0.2 * max by (job, bandit) (increase(pgts_decisions_total[1h]))
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The feature {{ $labels.feature }} is {{ $labels.kind }} in many requests to {{ $labels.bandit }}.

      - alert: PgtsWorseThanBaseline
        expr: max by (job, bandit) (pgts_lift{metric="", figure="high"}) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The held-out group of {{ $labels.bandit }} earns more than the bandit's.

      - alert: PgtsLimitBroken
        expr: |
          max by (job, bandit, metric) (pgts_limit_use{bound="at_most"}) > 1.1
            or min by (job, bandit, metric) (pgts_limit_use{bound="at_least"}) < 0.9
            or min by (job, bandit, metric) (pgts_limit_can_be_met) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The limit on {{ $labels.metric }} in {{ $labels.bandit }} is missed by over a tenth, or cannot be kept.
