package problem

// What stands in the way of a move to another name, namespace or cluster, or of a clone.
const (
	AwaitingPartner    Reason = "AwaitingPartner"
	InDoubt            Reason = "InDoubt"
	PartnerGone        Reason = "PartnerGone"
	PartnerUnreachable Reason = "PartnerUnreachable"
	PairInvalid        Reason = "PairInvalid"
	ClaimExists        Reason = "ClaimExists"
	ClaimLeft          Reason = "ClaimLeft"
	ClaimNotMounted    Reason = "ClaimNotMounted"
	NamespaceNotFound  Reason = "NamespaceNotFound"
	NoDirectPath       Reason = "NoDirectPath"
	OnlyCopy           Reason = "OnlyCopy"
	OutsideClaim       Reason = "OutsideClaim"
)
