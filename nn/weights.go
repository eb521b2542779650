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
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/atomicfile"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/writes"
	"github.com/edgewise/edgewise/ndarray"
)

// A file without a version is PyG's own state dict, which our versions add only metadata to.
const (
	versionKey   = "edgewise.format_version"
	firstVersion = "1"
	// optionsVersion marks a model with options that a reader of version 1 would overlook.
	optionsVersion = "1.1"
)

// Save writes the store's tensors as safetensors, under their full names, with the metadata
// and a format version. It refuses those of a diverged model. A failure leaves the old file whole.
func (s *Store) Save(path string, metadata map[string]string) error {
	return s.save(path, metadata, firstVersion)
}

func (s *Store) save(path string, metadata map[string]string, version string) error {
	if err := s.Err(); err != nil {
		return err
	}
	if err := s.CheckFinite(); err != nil {
		return fault.Errorf("%w, so nothing is saved", err)
	}
	arrays, recorded := map[string]*ndarray.Array{}, map[string]string{}
	for _, name := range s.Names() {
		arrays[s.prefix+name] = s.tensor(name)
	}
	maps.Copy(recorded, metadata)
	recorded[versionKey] = version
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

// LoadFrom sets the store's tensors from a state dict or a checkpoint, in any float type. Under
// the store's prefix, the file must have exactly the store's names and shapes.
// If it fails, no tensor has changed.
func (s *Store) LoadFrom(file *formats.File) error {
	d, err := openStateDict(file)
	if err := errors.Join(s.Err(), err); err != nil {
		return err
	}
	return s.load(d)
}

func (s *Store) load(d *stateDict) error {
	loaded := map[string]*ndarray.Array{}
	var faults []string
	for _, name := range s.Names() {
		full, own := s.prefix+name, s.tensor(name)
		if !d.has(full) {
			faults = append(faults, full+" is missing")
			continue
		}
		a, err := d.array(full)
		if err != nil {
			return err
		}
		if !slices.Equal(a.Shape(), own.Shape()) || dtype.Type(a.DType()).IsFloat() != dtype.Type(own.DType()).IsFloat() {
			faults = append(faults, fmt.Sprintf("%s is %v%v, want %v%v", full, a.DType(), a.Shape(), own.DType(), own.Shape()))
		} else if loaded[name], err = convert(full, a, own.DType()); err != nil {
			return err
		}
	}
	for _, full := range d.names() {
		if name, ours := strings.CutPrefix(full, s.prefix); ours && s.tensor(name) == nil {
			faults = append(faults, full+" is not used")
		}
	}
	if len(faults) > 0 {
		const mostListed = 12
		if len(faults) > mostListed {
			faults = append(faults[:mostListed], fmt.Sprint("and ", len(faults)-mostListed, " more"))
		}
		return fault.Errorf("nn: the weights do not fit the model: %s", strings.Join(faults, "; "))
	}
	defer writes.Open(s).Note()
	for name, a := range loaded {
		if err := ndarray.Copy(s.tensor(name), a); err != nil {
			return err
		}
		s.noteUnbounded(name)
	}
	return nil
}

func openStateDict(file *formats.File) (*stateDict, error) {
	if len(file.Members()) == 0 {
		return nil, fault.Errorf("nn: the weights are a %v file without named tensors, want safetensors or a state dict from torch.save", file.Format())
	}
	if version, has := file.Metadata()[versionKey]; has && version != firstVersion && version != optionsVersion {
		return nil, fault.Errorf("nn: the weights have the format version %.20q, and this release reads up to %s", version, optionsVersion)
	}
	file, err := file.StateDict("")
	if err != nil {
		return nil, err
	}
	return newStateDict(file), nil
}
