package replica

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
)

func (e *env) isFull(m view.ReplicaID) bool { return e.health.State(m.Peer) == health.StateFull }

// lacksSpace reports whether v has a full data replica, so that c may run only if it does not grow its key.
func (e *env) lacksSpace(v *view.View, c call) bool {
	return c.Commands.ContainsKind(command.Kind.MayGrow) && (slices.ContainsFunc(v.Holders, e.isFull) || slices.ContainsFunc(v.Learners, e.isFull))
}

// growsData reports whether next needs more space than previous.
func growsData(previous *Change, next *command.State) bool {
	return next.Exists && (previous.Absent || len(next.Value) > len(previous.Value))
}

// rejectForSpace replies that c would grow the data of a full replica. If enough other holders have
// space, the next view will omit that replica, so the router keeps retrying.
func (o *Owner) rejectForSpace(v *view.View, c call) {
	if len(slices.DeleteFunc(slices.Clone(v.Holders), o.isFull)) >= max(min(2, o.transfers.copies), o.minCopies) {
		o.rejectCall(c)
	} else {
		o.sendReply(c, &Reply{Status: StatusNoSpace, Epoch: v.Epoch, MemoryLimit: o.pages.volatile})
	}
}
