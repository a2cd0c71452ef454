package rpc

// AskTakeover is what a client asks before it adopts upstream's tasks. It needs no
// credentials, since the servers may not know the node, and the client has opened nothing yet.
const AskTakeover Method[struct{}, TakeoverAnswer] = "Node.Takeover"

// TakeoverAnswer comes from the leader.
type TakeoverAnswer struct {
	// ID is that of the takeover which made the cluster, or empty if none did.
	ID string
}
