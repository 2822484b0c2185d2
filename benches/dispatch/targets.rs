//! What each case must reach.

use crate::peers::FAIR_SHARE;
use crate::report::Target::{self, AtLeast, AtMost, OursAtLeast};

/// Ten times the size may take eleven times the time.
const SCALES: Target = AtMost(1.1);

pub const TARGETS: &[(&str, Target)] = &[
    ("round_trip", AtMost(0.95)),
    ("round_trip_best_peer", AtMost(1.03)),
    ("ordered_launches", AtLeast(0.9)),
    ("batched_launches", AtLeast(2.0)),
    ("pipeline", AtMost(0.6)),
    ("pipeline_shapes", AtMost(0.85)),
    ("pipeline_random", AtMost(1.1)),
    ("many_tasks", AtLeast(1.0)),
    ("many_tasks_cpu", AtMost(1.0)),
    ("many_tasks_fairness", OursAtLeast(FAIR_SHARE)),
    ("model_request", AtMost(1.15)),
    ("model_many", AtLeast(1.8)),
    ("model_lengths", AtLeast(1.0)),
    ("model_recorded", AtLeast(0.9)),
    ("long_wait_cpu", AtMost(0.05)),
    ("long_wait_delay", AtMost(1.025)),
    ("worker_stall", AtMost(0.01)),
    ("mixed_load", AtMost(0.04)),
    ("mixed_load_unstalled", AtMost(0.04)),
    ("new_streams", AtMost(0.05)),
    ("pinned_copy", AtLeast(0.97)),
    ("pageable_upload", AtLeast(2.5)),
    ("pageable_upload_borrowed", AtLeast(0.9)),
    ("pageable_download", AtLeast(1.5)),
    ("dependent_launches", AtLeast(0.9)),
    ("graph_replay", AtLeast(0.95)),
    ("fused_tasks", AtLeast(10.0)),
    ("fused_group", AtLeast(40.0)),
    ("fused_ordered", AtLeast(14.0)),
    ("fused_from_many", AtLeast(5.0)),
    ("fused_round_trip", AtMost(0.7)),
    ("spawn_flat", AtLeast(16.0)),
    ("spawn_loop", AtLeast(7.0)),
    ("spawn_recursive", AtLeast(16.0)),
    ("service", AtLeast(1.0)),
    ("service_p99", AtMost(1.0)),
    ("service_million", AtLeast(0.97)),
    ("scaling_streams_10", SCALES),
    ("scaling_streams_100", SCALES),
    ("scaling_streams_1000", SCALES),
    ("scaling_pending_10000", SCALES),
    ("scaling_pending_100000", SCALES),
    ("scaling_pending_1000000", SCALES),
];
