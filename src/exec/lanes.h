/* Between the driver and the operator that runs a region on several threads. */
#pragma once

#include "exec/operator.h"

extern const OperatorClass lanes_class;

/* The operators of the region that `lanes` stands for, with one cursor for each of its leaves. */
Pipeline *pipeline_new_lane(Context *cx, const Operator *lanes, Cursor *const *cursors, PipelineOptions options);
