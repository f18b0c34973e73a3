package job

// Shipped returns a new copy of the description of that name, or nil.
func Shipped(name string) *Description {
	switch name {
	case "adcp":
		return AdCP()
	case "sume":
		return sume()
	default:
		return nil
	}
}

// AdCP describes the tasks of the Ad Context Protocol.
func AdCP() *Description {
	return &Description{
		ID:              "task_id",
		StatusTool:      "get_task_status",
		IDArgument:      "task_id",
		Carry:           []string{"account"},
		StatusArguments: map[string]any{"include_result": true},
		State:           "status",
		Succeeded:       []string{"completed"},
		Failed:          []string{"failed", "rejected"},
		Canceled:        []string{"canceled"},
		Blocked:         []string{"input-required", "auth-required", "unknown"},
		Result:          "result",
		Error:           "error|adcp_error|result.adcp_error|errors.0|result.errors.0",
		Message:         "progress.current_step|message|reason",
		Percent:         "progress.percentage",
	}
}

// sume describes Sume's jobs.
func sume() *Description {
	return &Description{
		ID:         "data.job.id|job.id|data.job_id|job_id",
		StatusTool: "jobs.status",
		ResultTool: "jobs.result",
		CancelTool: "jobs.cancel",
		State:      "data.sume_status|sume_status|data.job.status|job.status|data.status|status",
		Succeeded:  []string{"completed"},
		Failed:     []string{"failed"},
		Canceled:   []string{"canceled"},
		Error:      "data.job.error|job.error|data.error|error",
		PollAfter:  "data.next_poll_after_seconds|next_poll_after_seconds",
	}
}
