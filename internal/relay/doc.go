// Package relay carries an agent's UDP packets over a stream, for agents that have no route between them.
//
//	agent ⇄ UDP ⇄ Bridge ⇄ a port-forward ⇄ mover-ctl ⇄ a port-forward ⇄ Bridge ⇄ UDP ⇄ agent
//
// Each agent takes its own bridge for the other agent. The packets stay encrypted from one agent to the other.
package relay
