// Package bundle merges generated files and the internal packages that they
// import into one package, so that a user's copy stands alone.
//
// A declaration pkg.Name becomes pkgName, and pkg.name becomes pkg_name. Only
// what the generated files reach is kept. An embedded field follows its type, and
// so do all fields and methods of that name, as only types could tell them apart.
//
// A copied declaration that users cannot call keeps only the first sentence of its comments. If it is a long struct,
// it keeps only the fields that are named somewhere.
package bundle

import (
	"bytes"
	"fmt"
	"go/format"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// File is a generated Go file. What it declares keeps its name, and replaces any copied declaration of that name.
type File struct {
	Name, Constraint, Doc string
	Source                []byte
}

// Config says where the internal packages are, and where their declarations go.
type Config struct {
	// Header starts each file, and Package is its package's name.
	Header, Package string
	// Sources has a folder for each package whose import path starts with Prefix.
	Sources fs.FS
	Prefix  string
	// Public gives some declarations, written as pkg.Name, an exported name. They are always kept.
	Public map[string]string
	// Home returns the file for a package's declarations, and TestHome is for those that only tests reach.
	Home     func(pkg string) string
	TestHome string
}

type bundler struct {
	Config
	// packages holds the new name of each package's declarations.
	packages map[string]map[string]string
	// embedded holds the new name of each type that a struct embeds.
	embedded map[member]string
	copied   []*declaration
}

// Merge returns the contents of each file.
func Merge(c Config, files []File) (map[string][]byte, error) {
	b := &bundler{Config: c, packages: map[string]map[string]string{}}
	if err := b.findEmbedded(); err != nil {
		return nil, err
	}
	var own []*declaration
	for _, f := range files {
		source, err := parse(f.Name, f.Source)
		if err != nil {
			return nil, err
		}
		declared, err := b.declarations(source, nil, f.Name)
		if err != nil {
			return nil, err
		}
		own = append(own, declared...)
	}
	b.copied = slices.DeleteFunc(b.copied, func(d *declaration) bool {
		return slices.ContainsFunc(own, func(o *declaration) bool {
			return len(d.names) > 0 && slices.Contains(o.names, d.names[0])
		})
	})
	kept := b.reach(own)

	contents := map[string][]byte{}
	for _, d := range kept {
		if contents[d.home] != nil {
			continue
		}
		file := File{Name: d.home}
		if i := slices.IndexFunc(files, func(f File) bool { return f.Name == d.home }); i >= 0 {
			file = files[i]
		}
		var err error
		contents[d.home], err = b.render(file, kept)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.home, err)
		}
	}
	return contents, nil
}

// load reads a package once, and returns the new names of its declarations.
func (b *bundler) load(folder string) (map[string]string, error) {
	if names, known := b.packages[folder]; known {
		return names, nil
	}
	sources, err := b.parseAll(folder)
	if len(sources) == 0 {
		// It is not among the sources, so nothing that is kept may use it.
		return nil, err
	}
	pkg := path.Base(folder)
	names := map[string]string{}
	b.packages[folder] = names
	for _, s := range sources {
		for _, decl := range s.file.Decls {
			for _, name := range DeclaredBy(decl) {
				names[name] = b.rename(pkg, name)
			}
		}
	}
	for _, s := range sources {
		declared, err := b.declarations(s, names, b.Home(pkg))
		if err != nil {
			return nil, err
		}
		b.copied = append(b.copied, declared...)
	}
	return names, nil
}

// parseAll reads the folders that match a pattern, without their tests.
func (b *bundler) parseAll(folders string) (sources []*source, err error) {
	paths, err := fs.Glob(b.Sources, folders+"/*.go")
	for _, file := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		text, err := fs.ReadFile(b.Sources, file)
		if err != nil {
			return nil, err
		}
		s, err := parse(file, text)
		if err == nil {
			s, err = parse(file, s.withSingleConstants())
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, err
}

// member is the name of a field or a method. As in Go, a name that is not exported belongs to its package.
type member struct{ pkg, name string }

func memberOf(pkg, name string) member {
	if token.IsExported(name) {
		pkg = ""
	}
	return member{pkg, name}
}

func (b *bundler) findEmbedded() error {
	sources, err := b.parseAll("*/*")
	b.embedded = map[member]string{}
	for _, s := range sources {
		for pkg, name := range s.embeddedTypes() {
			if slices.ContainsFunc(sources, func(other *source) bool { return other.file.Name.Name == pkg }) {
				b.embedded[memberOf(pkg, name)] = b.rename(pkg, name)
			}
		}
	}
	return err
}

func (b *bundler) rename(pkg, name string) string {
	if public, is := b.Public[pkg+"."+name]; is {
		return public
	}
	if name[:1] == strings.ToUpper(name[:1]) {
		return pkg + name
	}
	return pkg + "_" + name
}

// reach returns the generated declarations, and the copied ones that they need.
func (b *bundler) reach(own []*declaration) []*declaration {
	public := slices.Collect(maps.Values(b.Public))
	mentioned := map[string]bool{}
	kept := map[*declaration]bool{}
	keep := func(d *declaration) {
		kept[d] = true
		maps.Copy(mentioned, d.mentions)
	}
	for _, name := range public {
		mentioned[name] = true
	}
	// The standard library calls these methods of an error.
	mentioned[".Error"] = true
	mentioned[".Unwrap"] = true
	for _, forTests := range []bool{false, true} {
		for _, d := range own {
			if (d.home == b.TestHome) == forTests {
				keep(d)
			}
		}
		for before := -1; before < len(kept)+len(mentioned); {
			before = len(kept) + len(mentioned)
			for _, d := range b.copied {
				if kept[d] {
					d.mentionFields(mentioned)
				}
				if !kept[d] && d.isNeeded(mentioned, public) {
					keep(d)
					if forTests {
						d.home = b.TestHome
					}
				}
			}
		}
	}
	for d := range kept {
		d.dropFields(mentioned)
	}
	return append(own, slices.DeleteFunc(b.copied, func(d *declaration) bool { return !kept[d] })...)
}

func (b *bundler) render(f File, all []*declaration) ([]byte, error) {
	var out, body bytes.Buffer
	imports := map[string]bool{}
	followsOneLiner := false
	for _, d := range all {
		if d.home != f.Name {
			continue
		}
		maps.Copy(imports, d.imports)
		isOneLiner := !strings.Contains(d.text, "\n")
		if !isOneLiner || !followsOneLiner {
			body.WriteString("\n")
		}
		body.WriteString(d.text + "\n")
		followsOneLiner = isOneLiner
	}
	out.WriteString(b.Header + "\n\n")
	if f.Constraint != "" {
		out.WriteString("//go:build " + f.Constraint + "\n\n")
	}
	out.WriteString(f.Doc + "package " + b.Package + "\n")
	if len(imports) > 0 {
		// Paths with a domain form a group of their own.
		groups := map[bool]string{}
		for _, imported := range slices.Sorted(maps.Keys(imports)) {
			groups[strings.Contains(imported, ".")] += fmt.Sprintf("%q\n", imported)
		}
		out.WriteString("\nimport (\n" + strings.TrimSpace(groups[false]+"\n"+groups[true]) + "\n)\n")
	}
	return format.Source(append(out.Bytes(), body.Bytes()...))
}
