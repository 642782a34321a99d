//go:build e2e

package e2e

import (
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func postgresBin() (string, error) {
	found, err := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(found) == 0 {
		return "", errors.Join(err, errors.New("PostgreSQL is missing; install Debian's postgresql package"))
	}
	return filepath.Dir(found[len(found)-1]), nil
}

// buildWorkloadImage packs this machine's PostgreSQL and busybox as workload:e2e.
func buildWorkloadImage(archive string) error {
	bin, err := postgresBin()
	if err != nil {
		return err
	}
	if _, err := output(exec.Command("testdata/workload-layer", bin, archive+".layer")); err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(archive + ".layer")
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		// SIGINT is PostgreSQL's fast shutdown, as in its official image.
		Config: v1.Config{Env: []string{"PATH=/bin:" + bin}, StopSignal: "SIGINT"},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(archive, name.MustParseReference("workload:e2e"), image)
}
