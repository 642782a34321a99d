package route

import "context"

// hostDirectory lies in one of the agent's roots, and is always there. So is a local device, which package
// lenders hands to the agent for as long as an order names it.
type hostDirectory string

func (d hostDirectory) Beside(context.Context) (string, error) { return string(d), nil }
func (d hostDirectory) Alone(context.Context) (string, error)  { return string(d), nil }
func (hostDirectory) CheckInTime(context.Context) error        { return nil }
func (hostDirectory) Release(context.Context) error            { return nil }
func (hostDirectory) Mounted() bool                            { return false }
