package envsetup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/recipe"
)

type tryArgs struct {
	ID string `json:"id"`
}

type handIn struct {
	File  string   `json:"file,omitempty" jsonschema_description:"the YAML; leave it out to have it written from the plan and the repairs"`
	Works []string `json:"works,omitempty" jsonschema_description:"ids of further commands of the goal that work"`
	Mocks []mock   `json:"mocks,omitempty" jsonschema:"maxItems=20" jsonschema_description:"every stand-in"`
	Notes string   `json:"notes,omitempty" jsonschema:"maxLength=4000" jsonschema_description:"Markdown for AGENTS.md: what the file does not say"`
}

// tools adds the set-up's own tools to the standard ones.
func (a *attempt) tools(standard []phases.Tool) []phases.Tool {
	for i, tool := range standard {
		if tool.Spec().Name == "bash" {
			standard[i] = requestingShell{tool, a}
		}
	}
	return append(standard,
		phases.TypedTool[tryArgs]{
			Name: "try", Description: "Run one of the goal's commands. A start command keeps running.",
			Describe: func(_ *phases.Run, args tryArgs) string {
				c, _ := a.result.Goal.command(args.ID)
				return cmp.Or(brief(c.Command), args.ID)
			},
			Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args tryArgs) (phases.Result, error) {
				return run.Job(ctx, func(ctx context.Context) (phases.Result, error) { return a.try(ctx, run, args.ID) })
			},
		},
		phases.TypedTool[SecretRequest]{
			Name: "request_secret", Description: "Ask a person for a secret. You will not get it: only builds of the merged file do.",
			Describe: func(_ *phases.Run, request SecretRequest) string { return request.Name },
			Do: func(_ context.Context, _ *phases.Run, _ phases.Call, request SecretRequest) (phases.Result, error) {
				return a.request(request), nil
			},
		},
		phases.TypedTool[handIn]{
			Name: "environment", Description: "Hand the environment file in, to be committed and validated. That ends your work.",
			Describe: func(*phases.Run, handIn) string { return "the file" },
			Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args handIn) (phases.Result, error) {
				d, err := a.draft(ctx, run, args)
				if err != nil {
					return phases.Refuse("%v", err), ctx.Err()
				}
				a.handed = d
				run.Block("the environment file was submitted")
				return phases.Result{OK: true, Summary: "submitted", Text: d.files[recipe.EnvironmentFile]}, nil
			},
		})
}

func (a *attempt) try(ctx context.Context, run *phases.Run, id string) (result phases.Result, err error) {
	c, ok := a.result.Goal.command(id)
	if !ok {
		return phases.Refuse("The goal has no command %q.", id), nil
	}
	if missing, err := run.Prepare(ctx); err != nil || len(missing) > 0 {
		a.tried[id] = false
		return phases.Refuse("%s", strings.Join(missing, "\n")), err
	}
	if c.app != nil {
		result, err = a.tryApp(ctx, run, c)
	} else if c.Kind == kindStart {
		got := &ledger.Provisioned{Terminal: &ledger.Terminal{Name: id, Command: c.Command, Port: c.Port, Restart: "never"}}
		if err := phases.StartTerminal(ctx, run.Workspace(), run.Evidence(), *got.Terminal); err != nil {
			got.Problem = err.Error()
		}
		result, err = phases.Result{OK: got.Problem == "", Summary: cmp.Or(got.Problem, "ready"), Text: cmp.Or(got.Problem, "It is ready.")}, run.Record(got)
	} else if r, failure := run.Shell(ctx, ledger.Repair{Kind: ledger.RepairShell, Command: "set -e\n" + c.Command}); failure != nil {
		return result, failure
	} else {
		result = phases.Result{OK: r.Passed(), Summary: fmt.Sprint("exit ", r.Exit), Full: r.Output}
		result.Text = result.Summary + "\n" + tail(run.Blobs(), r.Output, 3000)
	}
	a.tried[id] = result.OK
	return result, err
}

func (a *attempt) request(request SecretRequest) phases.Result {
	requests := a.result.Secrets
	if err := checkSecretName(request.Name); err != nil {
		return phases.Refuse("%v", err)
	}
	if i := slices.IndexFunc(requests, func(r SecretRequest) bool { return r.Name == request.Name }); i >= 0 {
		request.Blocks, requests = append(request.Blocks, requests[i].Blocks...), slices.Delete(requests, i, i+1)
	}
	slices.Sort(request.Blocks)
	request.Blocks = slices.Compact(request.Blocks)
	a.result.Secrets = append(requests, request)
	return phases.Result{OK: true, Summary: "requested", Text: "Requested. List it under build_secrets, and go on with what it does not block."}
}

// blockers names the secrets that were requested for any of the given commands.
func blockers(requests []SecretRequest, commands ...string) (names []string) {
	for _, request := range requests {
		if slices.ContainsFunc(request.Blocks, func(id string) bool { return slices.Contains(commands, id) }) {
			names = append(names, request.Name)
		}
	}
	return names
}

// requestingShell answers `sag env request secret` on the host, because a workspace has no sag.
type requestingShell struct {
	phases.Tool
	attempt *attempt
}

func (s requestingShell) Call(ctx context.Context, run *phases.Run, call phases.Call) (phases.Result, error) {
	var args struct{ Command string }
	_ = json.Unmarshal([]byte(call.Arguments), &args)
	rest, ok := strings.CutPrefix(strings.TrimSpace(args.Command), "sag env request secret ")
	if !ok {
		return s.Tool.Call(ctx, run, call)
	}
	usage := phases.Refuse("Give it alone: sag env request secret NAME [--blocks ID,ID] [--reason TEXT]")
	words, err := shell.Fields(regexp.MustCompile(`( --\w+)=`).ReplaceAllString(rest, "$1 "), func(string) string { return "" })
	if err != nil || len(words)%2 == 0 {
		return usage, ctx.Err()
	}
	request := SecretRequest{Name: words[0]}
	for flag := range slices.Chunk(words[1:], 2) {
		switch flag[0] {
		case "--blocks":
			request.Blocks = append(request.Blocks, strings.Split(flag[1], ",")...)
		case "--reason":
			request.Reason = flag[1]
		default:
			return usage, nil
		}
	}
	return s.attempt.request(request), nil
}
