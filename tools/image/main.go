// Command image packs static binaries into a container image archive, with no
// Docker and no base image.
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const binDir = "/usr/local/bin/"

func main() {
	out := flag.String("o", "image.tar", "archive to write")
	tag := flag.String("tag", "volume-mover:dev", "name of the image")
	arch := flag.String("arch", runtime.GOARCH, "architecture of the binaries")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: image [flags] ENTRYPOINT [BINARY...]")
	}
	if err := build(*out, *tag, *arch, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func build(out, tag, arch string, binaries []string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	files, err := pack(binaries)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{binDir + filepath.Base(binaries[0])}, Env: []string{"PATH=" + binDir}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(out, reference, image)
}

// pack leaves out times and owners, so that the same binaries give the same image.
func pack(binaries []string) ([]byte, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, binary := range binaries {
		content, err := os.ReadFile(binary)
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: binDir[1:] + filepath.Base(binary), Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return files.Bytes(), err
}
