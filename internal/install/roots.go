package install

import (
	"encoding/json"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
)

// Anyone can make a ConfigMap in a namespace of their own, so only these are believed.
var provisionerNamespaces = []string{"local-path-storage", "kube-system"}

// discoverRoots finds where volumes are, and where provisioners will put them.
func discoverRoots(
	volumes []corev1.PersistentVolume, classes []storagev1.StorageClass, configs []corev1.ConfigMap,
) []string {
	var bases []string
	for i := range classes {
		bases = append(bases, basesOf(&classes[i])...)
	}
	for _, config := range configs {
		if slices.Contains(provisionerNamespaces, config.Namespace) {
			bases = append(bases, localPathBases(config)...)
		}
	}
	var roots []string
	for _, base := range bases {
		if base = path.Clean(base); !paths.OfTheSystem(base) {
			roots = append(roots, base)
		}
	}
	for _, pv := range volumes {
		if dir := facts.Directory(&pv); dir != "" && holdsData(&pv) && !api.IsLoan(&pv) {
			roots = append(roots, paths.RootFor(dir))
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return CheckRoot(root) != nil })
}

// holdsData leaves out the volumes that hand a pod a socket or a file of the host.
func holdsData(pv *corev1.PersistentVolume) bool {
	if host := pv.Spec.HostPath; host != nil && host.Type != nil {
		kind := *host.Type
		return kind == corev1.HostPathUnset || kind == corev1.HostPathDirectory ||
			kind == corev1.HostPathDirectoryOrCreate
	}
	return true
}

// basesOf are the directories that a class names: for local-path, microk8s or OpenEBS. Some may be "".
func basesOf(class *storagev1.StorageClass) []string {
	bases := []string{class.Parameters["nodePath"], class.Parameters["pvDir"]}
	var settings []struct{ Name, Value string }
	_ = yaml.Unmarshal([]byte(class.Annotations["cas.openebs.io/config"]), &settings) // it keeps those that are text
	for _, setting := range settings {
		if setting.Name == "BasePath" {
			bases = append(bases, setting.Value)
		}
	}
	return bases
}

type localPathConfig struct {
	NodePathMap         []struct{ Paths []string }
	StorageClassConfigs map[string]localPathConfig
}

func localPathBases(config corev1.ConfigMap) []string {
	var parsed localPathConfig
	if err := json.Unmarshal([]byte(config.Data["config.json"]), &parsed); err != nil {
		return nil
	}
	return parsed.bases()
}

func (c localPathConfig) bases() (bases []string) {
	for _, node := range c.NodePathMap {
		bases = append(bases, node.Paths...)
	}
	for _, ofClass := range c.StorageClassConfigs {
		bases = append(bases, ofClass.bases()...)
	}
	return bases
}
