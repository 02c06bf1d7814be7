package natsbus

import (
	"context"
	"time"
)

// WholeSince returns the time of the oldest entry if the bound has taken any, and else zero.
func (a *Activity) WholeSince(ctx context.Context) (since time.Time, err error) {
	state, err := a.state(ctx)
	if state.FirstSeq > 1 {
		since = state.FirstTime.UTC()
	}
	return since, err
}
