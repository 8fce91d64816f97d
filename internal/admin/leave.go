package admin

import (
	"cmp"
	"context"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/report"
)

// Leave implements node.Admin.
func (s *Service) Leave(ctx context.Context, progress func(report.Progress)) error {
	if err := pollLeave(ctx, progress, func() (leaveResponse, error) { return s.handleLeave(ctx) }); err != nil {
		return err
	}
	return s.server.WaitForExit()
}

// pollLeave polls until the peer has left or rejects the request. Once started, leaving continues
// without the caller, so any other error after the first request is ErrOutcomeUnknown.
func pollLeave(ctx context.Context, onProgress func(report.Progress), poll func() (leaveResponse, error)) error {
	if ctx.Err() != nil {
		return apierror.Unavailablef("nothing was changed: %w", context.Cause(ctx))
	}
	started := false
	var rejection error
	err := pollUntilSettled(ctx, onProgress, func() (report.Progress, error) {
		status, err := poll()
		started = started || err == nil || rpc.MayHaveExecuted(err)
		if status.Rejection != "" {
			rejection = apierror.Unavailablef("the peer cannot leave: %s", status.Rejection)
		}
		return status.Progress, cmp.Or(rejection, err)
	})
	if rejection == nil && err != nil && started {
		return apierror.OutcomeUnknownf("the peer may have left, or may still be leaving (%v); rondo ring shows whether it is a member", err)
	}
	return cmp.Or(rejection, err)
}

// handleLeave starts leaving unless that is in progress, and waits up to progressInterval for the result.
func (s *Service) handleLeave(context.Context) (leaveResponse, error) {
	state, err := s.server.Leave(progressInterval)
	switch {
	case err != nil || state.Rejection != "":
		return leaveResponse{Rejection: state.Rejection}, err
	case state.Left:
		return leaveResponse{Progress: report.Progress{Settled: true, Done: 1}}, nil
	default:
		return leaveResponse{Progress: report.Progress{Done: state.Progress, Waiting: "keys are being transferred"}}, nil
	}
}
