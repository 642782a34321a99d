package preflight

import (
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/volumes"
)

// reachSource finds the source's agent, and where it can look at each volume.
func (c *checker) reachSource() {
	site, unusable := c.cluster.Site(c.plan.Source.Node)
	c.plan.Source = site
	if unusable != nil && c.move.Spec.Reverts != "" {
		unusable = unusable.WithRemedy("%s, or give up what was written there with --discard-new-writes",
			unusable.Remedy)
	}
	if unusable != nil {
		c.Refuse(unusable)
		return
	}
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; v.Held() {
			v.From = c.oldPlace(site.Agent, v)
		}
	}
}

func (c *checker) oldPlace(agent *api.MoverAgent, v *Volume) string {
	if !c.reaches(agent, v.Form(), v.SourcePath) {
		return ""
	}
	if v.SourceMount == "" {
		return v.SourcePath
	}
	pod := facts.Mounter(facts.Users(c.cluster.Pods, []string{v.Claim}), agent.Name)
	if pod == nil {
		return ""
	}
	return facts.MountPath(agent, pod, v.SourceMount)
}

// reachTarget finds the target's agent, and where it can look at the new place of each volume.
func (c *checker) reachTarget() {
	arrives := func(v Volume) bool { return v.Arrives() }
	if c.move.Spec.DiscardNewWrites && !slices.ContainsFunc(c.plan.Volumes, arrives) {
		return // a sender that reads nothing needs no agent
	}
	site, unusable := c.cluster.Site(c.target.Name)
	c.plan.Target = site
	if unusable != nil {
		c.Refuse(unusable)
		return
	}
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; v.Arrives() {
			v.To = c.newPlace(site.Agent, v)
		}
	}
}

func (c *checker) newPlace(agent *api.MoverAgent, v *Volume) string {
	class := facts.Find(c.cluster.Classes, v.StorageClass)
	ofDriver := class != nil && facts.Find(c.cluster.Drivers, class.Provisioner) != nil
	if v.TargetPath != "" || v.TargetMount != "" || ofDriver || v.Block {
		if !c.reaches(agent, v.Form(), v.TargetPath) {
			return ""
		}
		// Only a volume's device is lent to an agent, and the move has yet to make this one's volume.
		if v.Block && v.NewVolume == "" {
			c.warnOfUnseenDevice(v)
			return ""
		}
		return v.TargetPath
	}
	if class == nil {
		return ""
	}
	guess := volumes.LikelyPath(c.cluster, class, c.target)
	if guess == "" || facts.OutOfReach(agent, guess) != nil {
		return ""
	}
	return guess
}

// reaches refuses a path, or with "" a mounted volume, that an agent cannot get at.
func (c *checker) reaches(agent *api.MoverAgent, form api.Form, dir string) bool {
	outside := facts.Unreached(agent, form, dir)
	c.Refuse(outside)
	return outside == nil
}
