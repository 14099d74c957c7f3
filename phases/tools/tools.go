// Package tools holds the tools that every Actor uses, the planner and a model alike: project,
// build, bash, file_io, search and phase, and advisor where there is a second model.
//
// Next and RepairCall make the calls for an Actor that is written in Go.
package tools

import (
	"encoding/json"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

// All returns the standard tools.
func All() []phases.Tool {
	return []phases.Tool{Project(), Build(), Bash(), FileIO(), Search(), Phase()}
}

func newCall(tool string, args any) phases.Call {
	// These are structs of strings and numbers, which always encode.
	text, _ := json.Marshal(args)
	return phases.Call{Tool: tool, Arguments: string(text)}
}

// Next returns the call that takes the plan one move further without fixing anything. There is
// none at a failure that nothing has been done about since. With pastRed, steps that ran their
// tests to a red end are passed over, so that the later ones get their receipts too.
func Next(e *ci.Evidence, pastRed bool) (phases.Call, bool) {
	return ActionCall(phases.Next(e, phases.Policy{PastRed: pastRed}))
}

// ActionCall returns the call that carries an action out, unless it is none.
func ActionCall(action phases.Action) (call phases.Call, ok bool) {
	switch action.Kind {
	case phases.ActionNone:
		return call, false
	case phases.ActionCheckOut:
		call = newCall("project", projectArgs{Action: "clone"})
	case phases.ActionProvide:
		args := projectArgs{Action: "provision"}
		if action.Lack.Toolchain != nil {
			args.Toolchain = action.Lack.String()
		}
		call = newCall("project", args)
	case phases.ActionFreeze:
		call = newCall("project", projectArgs{Action: "analyze"})
	default:
		call = newCall("build", buildArgs{Step: action.Step.ID})
	}
	call.Planned = true
	return call, true
}

// RepairCall returns the call that applies a typed repair. The repair must have a Signature.
func RepairCall(repair ledger.Repair) phases.Call {
	args := projectArgs{Action: "provision", Reason: repair.Reason, Beside: repair.Beside, Env: repair.Env}
	if repair.Toolchain != nil {
		args.Toolchain, args.ForWrapper = repair.Toolchain.String(), repair.Kind == ledger.RepairWrapper
	}
	for _, pkg := range repair.Packages {
		args.Packages = append(args.Packages, pkg.Manager+":"+pkg.Name)
	}
	if s := repair.Service; s != nil {
		args.Service = &serviceArgs{Name: s.Name, Image: s.Image, Port: s.Port, Env: s.Env}
	}
	switch repair.Kind {
	case ledger.RepairCell:
		args.Action, args.Cell = "amend", repair.Cell
	case ledger.RepairStep:
		args.Action, args.Step = "amend", &stepArgs{Command: repair.Step.Command, Cwd: repair.Step.Cwd}
	case ledger.RepairRetry:
		args.Action = "retry"
	}
	call := newCall("project", args)
	call.Signature = repair.Signature
	return call
}

func succeeded(summary string, lines ...string) phases.Result {
	return phases.Result{OK: true, Summary: summary, Text: strings.Join(append([]string{summary}, lines...), "\n")}
}

func failed(summary string, lines ...string) phases.Result {
	result := succeeded(summary, lines...)
	result.OK = false
	return result
}
