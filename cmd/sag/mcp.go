package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/mcp"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
)

func mcpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the engine over MCP on standard input and output, so that a coding agent can be the Actor",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.Serve(cmd.Context(), os.Stdin, os.Stdout, func(ctx context.Context, request mcp.Request) (*phases.Run, mcp.Finish, error) {
				// The settings are read for each repository, since a .env inside it does not count.
				config, err := a.config(request.Repository)
				if err != nil {
					return nil, nil, err
				}
				config.Actors = []phases.Actor{mcp.Client{}}
				session, err := setup.Open(ctx, config, setup.Request{Location: request.Repository, Ref: request.Ref, Name: request.Name})
				if err != nil {
					return nil, nil, err
				}
				return session.Run, session.Finish, nil
			}, mcp.WithApps(a.runApp), mcp.WithTest(a.testForAgent))
		},
	}
}

func (a *app) testForAgent(ctx context.Context, asked mcp.TestRequest) (resultcard.Card, error) {
	dir, err := a.record(ctx, asked.Workspace)
	if err != nil {
		return resultcard.Card{}, err
	}
	config, err := a.config(cmp.Or(asked.From, setup.Location(dir)))
	if err != nil {
		return resultcard.Card{}, err
	}
	request := setup.TestRequest{Workspace: dir, From: asked.From, Parts: asked.Parts, Select: asked.Select}
	for _, diff := range asked.Patches {
		request.Patches = append(request.Patches, setup.Patch{Diff: []byte(diff)})
	}
	result, err := setup.Test(ctx, config, request)
	return result.Card, err
}
