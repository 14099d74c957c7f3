package ledger

// Kind returns "run_started".
func (*RunStarted) Kind() Kind { return "run_started" }

// Kind returns "run_resumed".
func (*RunResumed) Kind() Kind { return "run_resumed" }

// Kind returns "checkout".
func (*Checkout) Kind() Kind { return "checkout" }

// Kind returns "plan_drafted".
func (*PlanDrafted) Kind() Kind { return "plan_drafted" }

// Kind returns "plan_frozen".
func (*PlanFrozen) Kind() Kind { return "plan_frozen" }

// Kind returns "plan_amended".
func (*PlanAmended) Kind() Kind { return "plan_amended" }

// Kind returns "provisioned".
func (*Provisioned) Kind() Kind { return "provisioned" }

// Kind returns "pass_started".
func (*PassStarted) Kind() Kind { return "pass_started" }

// Kind returns "phase_entered".
func (*PhaseEntered) Kind() Kind { return "phase_entered" }

// Kind returns "gate_graded".
func (*GateGraded) Kind() Kind { return "gate_graded" }

// Kind returns "tool_call".
func (*ToolCall) Kind() Kind { return "tool_call" }

// Kind returns "tool_result".
func (*ToolResult) Kind() Kind { return "tool_result" }

// Kind returns "command_started".
func (*CommandStarted) Kind() Kind { return "command_started" }

// Kind returns "receipt".
func (*Receipt) Kind() Kind { return "receipt" }

// Kind returns "changed_outside".
func (*ChangedOutside) Kind() Kind { return "changed_outside" }

// Kind returns "repaired".
func (*Repaired) Kind() Kind { return "repaired" }

// Kind returns "model_request".
func (*ModelRequest) Kind() Kind { return "model_request" }

// Kind returns "advice".
func (*Advice) Kind() Kind { return "advice" }

// Kind returns "intervention".
func (*Intervention) Kind() Kind { return "intervention" }

// Kind returns "note".
func (*Note) Kind() Kind { return "note" }

// Kind returns "run_ended".
func (*RunEnded) Kind() Kind { return "run_ended" }

// Kind returns "seal".
func (*Seal) Kind() Kind { return "seal" }

// Kind returns "report_written".
func (*ReportWritten) Kind() Kind { return "report_written" }

// Kind returns the name that the event was read with.
func (u *Unknown) Kind() Kind { return u.Name }
