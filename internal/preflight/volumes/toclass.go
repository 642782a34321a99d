package volumes

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// toClass has a provisioner make the new volume, for a temporary claim.
func (s *selector) toClass(v *Volume, class *storagev1.StorageClass, to api.Storage) *problem.Problem {
	parameter := parameterFromClaim(class)
	if parameter == "" {
		v.Origin = api.OriginProvisioner
		v.TargetShared = facts.ForManyNodes(v.AccessModes) && (v.SourceShared || to.AccessMode != "")
		return nil
	}
	if v.SourcePath != "" && !v.Block && class.Name == v.PV.Spec.StorageClassName {
		return s.toSamePath(v, class)
	}
	return problem.New(problem.ClassNeedsClaim, problem.Class(class.Name),
		"claim %s cannot have a new volume of StorageClass %s, whose %s is made from the claim, "+
			"and would be wrong for a temporary one", v.Claim, class.Name, parameter).
		WithRemedy("give --to-path or --to-volume")
}

// claimReference finds a claim in a template: {{ .PVC.Name }}, ${.PVC.name}, {{ with .PVC }} or ${pvc.name}.
var claimReference = regexp.MustCompile(`\.PVC|\{\s*pvc\.`)

// parameterFromClaim names a parameter that is made from a claim's metadata, or returns "".
// A temporary claim has another name and namespace than the real one.
func parameterFromClaim(class *storagev1.StorageClass) string {
	for _, name := range slices.Sorted(maps.Keys(class.Parameters)) {
		if claimReference.MatchString(class.Parameters[name]) {
			return name
		}
	}
	return ""
}

// toSamePath stands in for a provisioner that names a directory after its claim. On the
// target it would choose the same name, below the base directory that it has there.
func (s *selector) toSamePath(v *Volume, class *storagev1.StorageClass) *problem.Problem {
	base := baseOf(v.SourcePath, class)
	if other := s.otherBaseOnTarget(class, base); other != "" && s.SourceNode != s.target.Name {
		return problem.New(problem.ClassNeedsClaim, problem.Class(class.Name),
			"claim %s has a directory that StorageClass %s names after it, below %q, but on %s that is below %q",
			v.Claim, class.Name, base, s.target.Name, other).
			WithRemedy("give --to-path %q", path.Join(other, strings.TrimPrefix(v.SourcePath, base)))
	}
	trouble := s.toDirectory(v, v.SourcePath)
	if trouble == nil && v.Origin == api.OriginAgent {
		s.Warn("StorageClass %s is assumed to have the base directory %q on %s too", class.Name, base, s.target.Name)
	}
	return trouble
}

var templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// baseOf takes from a volume's directory as many names as local-path's pathPattern puts there, by default one.
func baseOf(dir string, class *storagev1.StorageClass) string {
	return ancestor(dir, depthOf(class))
}

func depthOf(class *storagev1.StorageClass) int {
	pattern := templateAction.ReplaceAllString(class.Parameters["pathPattern"], "name")
	return strings.Count(path.Clean("/"+pattern), "/")
}

func ancestor(dir string, depth int) string {
	for range depth {
		dir = path.Dir(dir)
	}
	return dir
}

// otherBaseOnTarget is a base directory that the provisioner's volumes show on the target. It is "" if they
// show none, or this one. A class that has another base on the source too is configured apart, and shows nothing.
func (s *selector) otherBaseOnTarget(class *storagev1.StorageClass, base string) (other string) {
	source := facts.Find(s.Nodes, s.SourceNode)
	for i := range s.Classes {
		sibling := &s.Classes[i]
		if sibling.Provisioner != class.Provisioner || sibling.Parameters["nodePath"] != class.Parameters["nodePath"] {
			continue
		}
		byBase := s.volumesByBase(sibling)
		if anyReaches(s.target, byBase[base]) {
			return ""
		}
		delete(byBase, base)
		if sibling.Name != class.Name && source != nil && baseOn(source, byBase) != "" {
			continue
		}
		if found := baseOn(s.target, byBase); found != "" && (other == "" || sibling.Name == class.Name) {
			other = found
		}
	}
	return other
}

// volumesByBase has the directories that the provisioner of a class has made for it.
func (s *selector) volumesByBase(class *storagev1.StorageClass) map[string][]*corev1.PersistentVolume {
	depth := depthOf(class)
	byBase := map[string][]*corev1.PersistentVolume{}
	for i := range s.Cluster.Volumes {
		pv := &s.Cluster.Volumes[i]
		if madeDirectory(class, pv) && facts.HasAffinity(pv) {
			base := ancestor(facts.Directory(pv), depth)
			byBase[base] = append(byBase[base], pv)
		}
	}
	return byBase
}

func madeDirectory(class *storagev1.StorageClass, pv *corev1.PersistentVolume) bool {
	return pv.Spec.StorageClassName == class.Name && madeBy(class, pv) && facts.Directory(pv) != ""
}

func baseOn(node *corev1.Node, byBase map[string][]*corev1.PersistentVolume) string {
	for _, base := range slices.Sorted(maps.Keys(byBase)) {
		if anyReaches(node, byBase[base]) {
			return base
		}
	}
	return ""
}

func anyReaches(node *corev1.Node, pvs []*corev1.PersistentVolume) bool {
	return slices.ContainsFunc(pvs, func(pv *corev1.PersistentVolume) bool { return facts.Reaches(node, pv) })
}

// LikelyPath guesses where the provisioner of a class puts a directory, or returns "". That is
// beside the others of its class, and above all those on the target.
func LikelyPath(cluster *facts.Cluster, class *storagev1.StorageClass, target *corev1.Node) string {
	likely := ""
	for i := range cluster.Volumes {
		pv := &cluster.Volumes[i]
		if !madeDirectory(class, pv) {
			continue
		}
		parent := path.Dir(facts.Directory(pv))
		if likely == "" || parent != likely && facts.Reaches(target, pv) {
			likely = parent
		}
	}
	if likely == "" {
		return ""
	}
	return path.Join(likely, "new-volume")
}
