package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/resultcard"
)

// A TestRequest is the arguments of the tool test.
type TestRequest struct {
	Workspace string   `json:"workspace" jsonschema:"the workspace or run ID on the card of a finished run"`
	From      string   `json:"from,omitempty" jsonschema:"a folder, if not the one that the run came from"`
	Patches   []string `json:"patches,omitempty" jsonschema:"unified diffs to apply to the run's own sources, or to from"`
	Parts     []string `json:"parts,omitempty" jsonschema:"the parts to run, if not all"`
	Select    []string `json:"select,omitempty" jsonschema:"the tests, classes or files to run, if not all"`
}

// A Tester does what setup.Test does.
type Tester func(context.Context, TestRequest) (resultcard.Card, error)

// WithTest offers the tool test. It needs no open run.
func WithTest(test Tester) Option { return func(s *server) { s.test = test } }

func (s *server) addTest(protocol *sdk.Server) {
	sdk.AddTool(protocol, &sdk.Tool{
		Name: "test",
		Description: "Test the folder's present files, or patches, in a fork of a finished run's workspace, without setting up again. " +
			"Returns the result card, whose change lists the tests that are newly red, newly green, new and gone.",
	}, func(ctx context.Context, call *sdk.CallToolRequest, request TestRequest) (*sdk.CallToolResult, any, error) {
		return s.handle(ctx, call, follows, func(ctx context.Context) answer {
			card, err := s.test(ctx, request)
			return answer{structured: card, err: err}
		})
	})
}
