# Example alerts for Prometheus: list this file under rule_files. They expect the scrape job to be named hapax.
groups:
  - name: hapax
    rules:
      - alert: HapaxDown
        expr: up{job="hapax"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gateway {{ $labels.instance }} does not answer.

      - alert: HapaxClickHouseUnreachable
        expr: hapax_clickhouse_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gateway {{ $labels.instance }} cannot reach ClickHouse, so inserts fail. Its log says why.

      - alert: HapaxTableNotServed
        expr: max by (table) (hapax_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway takes inserts into {{ $labels.table }}. hapax status says why.

      - alert: HapaxViewInDoubt
        expr: hapax_views_in_doubt > 0
        labels: {severity: critical}
        annotations:
          summary: A view of {{ $labels.table }} may disagree with it. Repair it before billing from it.

      - alert: HapaxViewFailing
        expr: hapax_unfinished_commits > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A view of {{ $labels.table }} keeps refusing rows that the table has taken.

      - alert: HapaxRemovedRowsRefused
        expr: increase(hapax_rows_removed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A producer resends rows that were removed from {{ $labels.table }}. hapax status gives the ways out.

      - alert: HapaxDuplicatesStored
        expr: delta(hapax_stored_duplicates[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Duplicates reached {{ $labels.table }}, around the gateway or while it only observes.

      - alert: HapaxDuplicatesDiffer
        expr: increase(hapax_audit_differing_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A producer reuses keys of {{ $labels.table }} for different rows. See its audit table.

      - alert: HapaxAuditSkipping
        expr: increase(hapax_audit_skipped_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: Duplicates of {{ $labels.table }} could not be recorded. The status page says why.

      - alert: HapaxCommitsSlow
        expr: histogram_quantile(0.99, sum by (table, le) (rate(hapax_commit_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: ClickHouse takes over 5 s for some inserts into {{ $labels.table }}.

      - alert: HapaxRecoveringOften
        expr: increase(hapax_recoveries_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Inserts into {{ $labels.table }} keep going unanswered, or two gateways take it from each other.

      - alert: HapaxSourceFailing
        expr: hapax_source_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} is not storing records. hapax status says why.

      - alert: HapaxSourceFallingBehind
        expr: hapax_source_lag > 100000 and deriv(hapax_source_lag[10m]) > 0 and hapax_source_paused == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} is {{ $value }} records behind, and losing ground.

      - alert: HapaxRecordsRejected
        expr: increase(hapax_source_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Records of the source {{ $labels.source }} went to its dead-letter table, and are not billed.
