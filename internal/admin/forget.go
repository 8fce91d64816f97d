package admin

import (
	"context"
	"errors"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

func (s *Service) handleForget(ctx context.Context, args forgetArgs) ([]report.Rebuilt, error) {
	return s.Forget(ctx, args.Peers, args.DryRun)
}

// Forget implements node.Admin.
func (s *Service) Forget(ctx context.Context, peers []keyspace.PeerID, dryRun bool) ([]report.Rebuilt, error) {
	outcome, err := s.server.Forget(ctx, peers, dryRun)
	if err != nil {
		return nil, err
	}
	if outcome.Err != nil {
		return nil, newForgetError(outcome)
	}
	rebuilt := []report.Rebuilt{}
	for _, r := range outcome.Recovered {
		rebuilt = append(rebuilt, report.Rebuilt{Arc: r.Arc, From: r.Source, MayLoseWrites: r.MayLoseWrites})
	}
	return rebuilt, nil
}

func newForgetError(outcome recovery.Outcome) error {
	_, unreachable := errors.AsType[*recovery.UnreachableError](outcome.Err)
	_, running := errors.AsType[*recovery.RunningError](outcome.Err)
	switch {
	case outcome.Started:
		return newForgetOutcomeUnknownError(outcome.Err)
	case unreachable, running:
		return apierror.WrapInvalid(outcome.Err)
	default:
		return apierror.Unavailablef("nothing was changed: %w", outcome.Err)
	}
}

func newForgetOutcomeUnknownError(cause error) error {
	return apierror.OutcomeUnknownf("the peers may have been forgotten, wholly or in part (%v); rondo forget --dry-run shows what is left", cause)
}
