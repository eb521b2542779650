package nn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/atomicfile"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// A file without a version is PyG's own state dict, which version 1 adds only metadata to.
const versionKey, formatVersion = "edgewise.format_version", "1"

// Save writes the store's tensors as safetensors, under their full names, with
// the metadata and a format version. A failure leaves the old file whole.
func (s *Store) Save(path string, metadata map[string]string) error {
	if err := s.Err(); err != nil {
		return err
	}
	arrays, recorded := map[string]*ndarray.Array{}, map[string]string{}
	for _, name := range s.Names() {
		arrays[s.prefix+name] = s.Tensor(name)
	}
	maps.Copy(recorded, metadata)
	recorded[versionKey] = formatVersion
	return atomicfile.WriteAll(context.Background(), atomicfile.File{Path: path, Write: func(w io.Writer) error {
		return formats.WriteSafetensors(w, arrays, recorded)
	}})
}

// Load is [Store.LoadFrom] for a path.
func (s *Store) Load(path string) error {
	file, err := formats.Open(path, formats.Options{})
	if err != nil {
		return err
	}
	return errors.Join(s.LoadFrom(file), file.Close())
}

// LoadFrom sets the store's tensors from a state dict, in any float type. Under
// the store's prefix, the file must have exactly the store's names and shapes.
// If it fails, no tensor has changed.
func (s *Store) LoadFrom(file *formats.File) error {
	if err := errors.Join(s.Err(), checkStateDict(file)); err != nil {
		return err
	}
	members, loaded := file.Members(), map[string]*ndarray.Array{}
	var faults []string
	for _, name := range s.Names() {
		full, own := s.prefix+name, s.Tensor(name)
		if !slices.Contains(members, full) {
			faults = append(faults, full+" is missing")
			continue
		}
		a, err := file.Array(full)
		if err != nil {
			return err
		}
		if loaded[name] = a; !slices.Equal(a.Shape(), own.Shape()) || dtype.Type(a.DType()).IsFloat() != dtype.Type(own.DType()).IsFloat() {
			faults = append(faults, fmt.Sprintf("%s is %v%v, want %v%v", full, a.DType(), a.Shape(), own.DType(), own.Shape()))
		}
	}
	for _, full := range members {
		if name, ours := strings.CutPrefix(full, s.prefix); ours && s.Tensor(name) == nil {
			faults = append(faults, full+" is not used")
		}
	}
	if len(faults) > 0 {
		const mostListed = 12
		if len(faults) > mostListed {
			faults = append(faults[:mostListed], fmt.Sprint("and ", len(faults)-mostListed, " more"))
		}
		return fmt.Errorf("nn: the weights do not fit the model: %s", strings.Join(faults, "; "))
	}
	for name, a := range loaded {
		if err := ndarray.Copy(s.Tensor(name), a); err != nil {
			return err
		}
	}
	return nil
}

func checkStateDict(file *formats.File) error {
	if file.Members() == nil {
		return fmt.Errorf("nn: the weights are a %v file without named tensors, want safetensors", file.Format())
	}
	if version, has := file.Metadata()[versionKey]; has && version != formatVersion {
		return fmt.Errorf("nn: the weights have the format version %.20q, and this release reads up to %s", version, formatVersion)
	}
	return nil
}
