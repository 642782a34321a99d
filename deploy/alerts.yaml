# Example rules for Prometheus. Both replicas of the controller report every move, hence `max by`.
groups:
  - name: volume-mover
    rules:
      - alert: VolumeMoveStalled
        expr: |
          max by (move) (mover_move_info{phase=~"Pending|Provisioning|Copying"})
            and on (move) max by (move) (mover_move_paused) == 0
            and on (move) max by (move) (changes(mover_move_pass_done_bytes[10m]) + changes(mover_move_sent_bytes_total[10m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The move {{ $labels.move }} makes no progress. Run `mover-ctl transfer status {{ $labels.move }}`.
      - alert: VolumeFencedTooLong
        # Longer than the default --max-downtime, after which the fence should have been lifted.
        expr: max by (move) (mover_move_fenced_seconds) > 360
        labels: {severity: critical}
        annotations:
          summary: The move {{ $labels.move }} keeps its workload down. Run `mover-ctl transfer status {{ $labels.move }}`.
      - alert: VolumeMoveLeftWorkloadDown
        expr: max by (move) (mover_move_workload_down) == 1
        labels: {severity: critical}
        annotations:
          summary: The pods of the move {{ $labels.move }} did not come back. Run `mover-ctl transfer status {{ $labels.move }}`.
      - alert: VolumeMoveMissedWrites
        expr: max by (move) (mover_move_audit_failed) == 1
        labels: {severity: critical}
        annotations:
          summary: The move {{ $labels.move }} left writes behind. Run `mover-ctl transfer status {{ $labels.move }}`.
      - alert: VolumeMoveWaitsTooLong
        expr: max by (move, reason) (mover_move_wait_seconds{reason!~"AwaitingCutover|AwaitingTurn|OutsideWindow|Paused|Queued"}) > 1800
        labels: {severity: warning}
        annotations:
          summary: The move {{ $labels.move }} waits, with the reason {{ $labels.reason }}. Run `mover-ctl doctor`.
      - alert: NodeDrainLeftData
        expr: max by (drained_node) (mover_drain_info{phase="Failed"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.drained_node }} must not be removed. Run `kubectl describe nodedrain {{ $labels.drained_node }}`.
      - alert: MoveSetLeftClaims
        expr: max by (move_set) (mover_set_info{phase="Failed"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some claims of {{ $labels.move_set }} have not moved. Run `mover-ctl move --name {{ $labels.move_set }}`.
      - alert: NodeGuardNotReady
        expr: max by (guarded_node, reason) (mover_guard_unready_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: A drain of {{ $labels.guarded_node }} would not go well. Run `kubectl describe nodeguard {{ $labels.guarded_node }}`.
      - alert: NodeGuardHoldsRollout
        expr: max by (guarded_node, reason) (mover_guard_blocked_seconds{reason!~"AwaitingCutover|KeptCopying|OutsideWindow|Paused"}) > 900
        labels: {severity: warning}
        annotations:
          summary: The data of {{ $labels.guarded_node }} cannot leave. Run `kubectl describe nodeguard {{ $labels.guarded_node }}`.
      - alert: KeptDirectoryBlocked
        expr: max by (kept_directory, reason) (mover_kept_directory_blocked_seconds{reason!="KeptInUse"}) > 900
        labels: {severity: warning}
        annotations:
          summary: A kept directory does not get on. Run `kubectl describe keptdirectory {{ $labels.kept_directory }}`.
      - alert: VolumeMoverControllerDown
        # Only a controller lifts a fence, and the rules above need its metrics.
        expr: absent(mover_controller_info)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No controller of volume-mover is being scraped. Run `mover-ctl doctor`.
