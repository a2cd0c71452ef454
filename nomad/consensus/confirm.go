package consensus

// ConfirmLeadership asks a quorum whether this server still leads. Unlike
// Barrier it writes nothing.
func (r *Replica) ConfirmLeadership() error { return r.request(r.raft.VerifyLeader)() }
