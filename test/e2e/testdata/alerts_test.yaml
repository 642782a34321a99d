# For `promtool test rules`.
rule_files: [../../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'mover_move_info{move="stalled",phase="Copying"}', values: 1x40}
      - {series: 'mover_move_paused{move="stalled"}', values: 0x40}
      - {series: 'mover_move_pass_done_bytes{move="stalled"}', values: 0+5x5 25x34}
      - {series: 'mover_move_sent_bytes_total{move="stalled"}', values: 0+5x5 25x34}
      - {series: 'mover_move_info{move="flowing",phase="Copying"}', values: 1x40}
      - {series: 'mover_move_paused{move="flowing"}', values: 0x40}
      - {series: 'mover_move_pass_done_bytes{move="flowing"}', values: 0+5x40}
      - {series: 'mover_move_sent_bytes_total{move="flowing"}', values: 7x40}
      - {series: 'mover_move_info{move="paused",phase="Copying"}', values: 1x40}
      - {series: 'mover_move_paused{move="paused"}', values: 1x40}
      - {series: 'mover_move_pass_done_bytes{move="paused"}', values: 7x40}
      - {series: 'mover_move_sent_bytes_total{move="paused"}', values: 7x40}
      - {series: 'mover_move_fenced_seconds{move="fenced"}', values: 0+60x40}
      - {series: 'mover_move_workload_down{move="down"}', values: 0x5 1x35}
      - {series: 'mover_move_wait_seconds{move="stuck",reason="AwaitingProvisioner"}', values: 0+60x40}
      - {series: 'mover_move_wait_seconds{move="manual",reason="AwaitingCutover"}', values: 0+60x40}
      - {series: 'mover_move_wait_seconds{move="next",reason="AwaitingTurn"}', values: 0+60x40}
      - {series: 'mover_move_wait_seconds{move="tonight",reason="OutsideWindow"}', values: 0+60x40}
      - {series: 'mover_drain_info{drained_node="full",phase="Failed"}', values: 1x40}
      - {series: 'mover_drain_info{drained_node="empty",phase="Succeeded"}', values: 1x40}
      - {series: 'mover_set_info{move_set="some",phase="Failed"}', values: 1x40}
      - {series: 'mover_set_info{move_set="rolling",phase="Rolling"}', values: 1x40}
      - {series: mover_controller_info, values: 1x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: NodeDrainLeftData
        exp_alerts:
          - exp_labels: {severity: warning, drained_node: full}
            exp_annotations: {summary: The node full must not be removed. Run `kubectl describe nodedrain full`.}
      - eval_time: 10m
        alertname: MoveSetLeftClaims
        exp_alerts:
          - exp_labels: {severity: warning, move_set: some}
            exp_annotations: {summary: Some claims of some have not moved. Run `mover-ctl move --name some`.}
      - {eval_time: 5m, alertname: VolumeFencedTooLong}
      - {eval_time: 10m, alertname: VolumeMoverControllerDown}
      - {eval_time: 15m, alertname: VolumeMoveStalled}
      - eval_time: 7m
        alertname: VolumeFencedTooLong
        exp_alerts:
          - exp_labels: {severity: critical, move: fenced}
            exp_annotations: {summary: The move fenced keeps its workload down. Run `mover-ctl transfer status fenced`.}
      - eval_time: 30m
        alertname: VolumeMoveStalled
        exp_alerts:
          - exp_labels: {severity: warning, move: stalled}
            exp_annotations: {summary: The move stalled makes no progress. Run `mover-ctl transfer status stalled`.}
      - eval_time: 30m
        alertname: VolumeMoverControllerDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No controller of volume-mover is being scraped. Run `mover-ctl doctor`.}
      - {eval_time: 4m, alertname: VolumeMoveLeftWorkloadDown}
      - eval_time: 7m
        alertname: VolumeMoveLeftWorkloadDown
        exp_alerts:
          - exp_labels: {severity: critical, move: down}
            exp_annotations: {summary: The pods of the move down did not come back. Run `mover-ctl transfer status down`.}
      - {eval_time: 20m, alertname: VolumeMoveWaitsTooLong}
      - eval_time: 35m
        alertname: VolumeMoveWaitsTooLong
        exp_alerts:
          - exp_labels: {severity: warning, move: stuck, reason: AwaitingProvisioner}
            exp_annotations: {summary: "The move stuck waits, with the reason AwaitingProvisioner. Run `mover-ctl doctor`."}
  - interval: 1m
    input_series:
      - {series: 'mover_move_audit_failed{move="missed"}', values: 0 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: VolumeMoveMissedWrites}
      - eval_time: 1m
        alertname: VolumeMoveMissedWrites
        exp_alerts:
          - exp_labels: {severity: critical, move: missed}
            exp_annotations: {summary: The move missed left writes behind. Run `mover-ctl transfer status missed`.}
