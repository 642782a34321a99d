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
  - interval: 1m
    input_series:
      - {series: 'mover_guard_unready_seconds{guarded_node="a",reason="MachineUnknown"}', values: 0+60x20}
      - {series: 'mover_guard_blocked_seconds{guarded_node="a",reason="NoTargetNode"}', values: 0+60x20}
      - {series: 'mover_guard_blocked_seconds{guarded_node="b",reason="OutsideWindow"}', values: 0+60x20}
      - {series: 'mover_kept_directory_blocked_seconds{kept_directory="k",reason="KeptConflict"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: NodeGuardNotReady}
      - eval_time: 11m
        alertname: NodeGuardNotReady
        exp_alerts:
          - exp_labels: {severity: warning, guarded_node: a, reason: MachineUnknown}
            exp_annotations: {summary: A drain of a would not go well. Run `kubectl describe nodeguard a`.}
      - eval_time: 16m
        alertname: NodeGuardHoldsRollout
        exp_alerts:
          - exp_labels: {severity: warning, guarded_node: a, reason: NoTargetNode}
            exp_annotations: {summary: The data of a cannot leave. Run `kubectl describe nodeguard a`.}
      - eval_time: 16m
        alertname: KeptDirectoryBlocked
        exp_alerts:
          - exp_labels: {severity: warning, kept_directory: k, reason: KeptConflict}
            exp_annotations: {summary: A kept directory does not get on. Run `kubectl describe keptdirectory k`.}
