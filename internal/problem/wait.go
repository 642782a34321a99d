package problem

import "errors"

// Wait is the error of work that cannot go on yet, and should be tried again.
// Work that returns a [Problem] has given up.
type Wait struct{ For List }

// Error says what is waited for.
func (w Wait) Error() string { return w.For.Error() }

// Wait turns a problem into a reason to wait.
func (p Problem) Wait() error { return Wait{List{p}} }

// Awaited returns what an error waits for, or nil if it is no [Wait].
func Awaited(err error) List {
	wait, _ := errors.AsType[Wait](err)
	return wait.For
}

// IsWait reports whether an error is a [Wait], even one that names nothing.
func IsWait(err error) bool {
	_, waits := errors.AsType[Wait](err)
	return waits
}

// IgnoreWait is for a caller that starts some work, and need not see its end.
func IgnoreWait(err error) error {
	if IsWait(err) {
		return nil
	}
	return err
}

// Chosen reports whether a wait is one that the user has asked for, and so is no fault however long it lasts.
func (r Reason) Chosen() bool {
	return r == AwaitingCutover || r == Paused || r == AwaitingTurn || r == OutsideWindow
}
