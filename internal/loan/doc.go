// Package loan hands open block devices to an agent, which has no right to open any.
//
// The kubelet gives a device only to a pod that has its claim. That pod, the lender, listens on a socket in the
// agent's state directory. For each connection it reads the flags of an open(2), and answers with the errno,
// which is 0 if the descriptor comes with it.
package loan

const (
	// Device is where a lender has its device.
	Device = "/dev/lent"
	// Sockets is where a lender has the directory of that name in the agent's state directory.
	Sockets = "/loans"
)
