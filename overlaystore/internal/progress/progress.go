// Package progress carries a listener in a context, for the long loops of an operation to report to.
package progress

import "context"

// Listener is told that done of a step's total items are finished. A total of zero is unknown.
type Listener func(step string, done, total int)

type key struct{}

// With returns a context whose operations report to listener.
func With(ctx context.Context, listener Listener) context.Context {
	return context.WithValue(ctx, key{}, listener)
}

// Without returns a context whose listener is not told of one step.
func Without(ctx context.Context, silent string) context.Context {
	return With(ctx, func(step string, done, total int) {
		if step != silent {
			Report(ctx, step, done, total)
		}
	})
}

// Report tells the context's listener, if it has one.
func Report(ctx context.Context, step string, done, total int) {
	if listener, ok := ctx.Value(key{}).(Listener); ok {
		listener(step, done, total)
	}
}
