package bundle

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type source struct {
	file *ast.File
	text string
}

func parse(name string, text []byte) (*source, error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments|parser.SkipObjectResolution)
	return &source{file, string(text)}, err
}

func (s *source) between(from, to token.Pos) string {
	return s.text[from-s.file.FileStart : to-s.file.FileStart]
}

// commentLinesIn returns the comments inside a declaration that have lines of their own.
func (s *source) commentLinesIn(decl ast.Decl) (found []*ast.CommentGroup) {
	for _, comment := range s.file.Comments {
		isInside := decl.Pos() < comment.Pos() && comment.End() < decl.End()
		if isInside && strings.HasSuffix(strings.TrimRight(s.between(decl.Pos(), comment.Pos()), "\t"), "\n") {
			found = append(found, comment)
		}
	}
	return found
}

// embeddedTypes yields the package and the name of each type that one of the file's structs embeds.
func (s *source) embeddedTypes() iter.Seq2[string, string] {
	return func(yield func(pkg, name string) bool) {
		for n := range ast.Preorder(s.file) {
			structure, isStruct := n.(*ast.StructType)
			for i := 0; isStruct && i < len(structure.Fields.List); i++ {
				field := structure.Fields.List[i]
				pkg, name, isImported := strings.Cut(strings.TrimPrefix(types.ExprString(field.Type), "*"), ".")
				if !isImported {
					pkg, name = s.file.Name.Name, pkg
				}
				if field.Names == nil && !yield(pkg, name) {
					return
				}
			}
		}
	}
}

// declaration is one top-level declaration, with its new names.
type declaration struct {
	text, home string
	names      []string
	// A method has these in place of names.
	receiver, method string
	// mentions holds the identifiers that it uses, and after a dot the fields and methods.
	// A key of a literal has a colon after it.
	mentions, imports map[string]bool
	// fields holds the lines of a struct that may be left out.
	fields []field
}

func (d *declaration) isNeeded(mentioned map[string]bool, public []string) bool {
	if d.method != "" {
		return mentioned[d.receiver] &&
			(mentioned["."+d.method] || slices.Contains(public, d.receiver) && token.IsExported(d.method))
	}
	return slices.ContainsFunc(d.names, func(name string) bool { return mentioned[name] })
}

// DeclaredBy returns the names that a declaration adds to its package.
func DeclaredBy(decl ast.Decl) (names []string) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			names = append(names, decl.Name.Name)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				names = append(names, spec.Name.Name)
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					names = append(names, name.Name)
				}
			}
		}
	}
	return names
}

// renamer rewrites one declaration. It needs no types: a local that has a
// top-level declaration's name is renamed with all its uses, which does no harm.
type renamer struct {
	*declaration
	source *source
	// own holds the new names in the declaration's package, and merged those in each internal import.
	own    map[string]string
	merged map[string]map[string]string
	kept   map[string]string
	// embedded holds the new names of fields and methods.
	embedded map[member]string
	out      strings.Builder
	// copied is the place up to which the text has gone into out.
	copied token.Pos
	// isBrief shortens the doc comment, and dropped holds the other comments that stay out of the text.
	isBrief bool
	dropped []*ast.CommentGroup
}

func (b *bundler) declarations(s *source, own map[string]string, home string) (all []*declaration, err error) {
	merged := map[string]map[string]string{}
	kept := map[string]string{}
	for _, spec := range s.file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // It has been parsed.
		name := path.Base(strings.TrimSuffix(imported, "/v2"))
		folder, isInternal := strings.CutPrefix(imported, b.Prefix)
		if !isInternal {
			kept[name] = imported
			continue
		}
		merged[name], err = b.load(folder)
		if err != nil {
			return nil, err
		}
	}
	for _, decl := range s.file.Decls {
		if group, is := decl.(*ast.GenDecl); !is || group.Tok != token.IMPORT {
			d := &declaration{home: home, mentions: map[string]bool{}, imports: map[string]bool{}}
			r := &renamer{declaration: d, source: s, own: own, merged: merged, kept: kept, embedded: b.embedded}
			if own != nil && !b.isPublic(decl, own) {
				r.isBrief = true
				r.dropped = s.commentLinesIn(decl)
			}
			r.rewrite(decl)
			// Assembly counts on the layout of package abi's structs.
			if r.isBrief && s.file.Name.Name != "abi" {
				d.splitFields()
			}
			all = append(all, d)
		}
	}
	return all, nil
}

// isPublic reports whether a copied declaration is a part of the user's API, given the new names in its package.
func (b *bundler) isPublic(decl ast.Decl, own map[string]string) bool {
	names := DeclaredBy(decl)
	if f, is := decl.(*ast.FuncDecl); is && f.Recv != nil && f.Name.IsExported() {
		names = []string{strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")}
	}
	return slices.ContainsFunc(names, func(name string) bool { return token.IsExported(own[name]) })
}

func (r *renamer) newName(old string) string { return cmp.Or(r.own[old], old) }

func (r *renamer) newMember(old string) string {
	return cmp.Or(r.embedded[memberOf(r.source.file.Name.Name, old)], old)
}

func (r *renamer) rewrite(decl ast.Decl) {
	for _, name := range DeclaredBy(decl) {
		r.names = append(r.names, r.newName(name))
	}
	r.copied = decl.Pos()
	var doc *ast.CommentGroup
	switch decl := decl.(type) {
	case *ast.GenDecl:
		doc = decl.Doc
	case *ast.FuncDecl:
		doc = decl.Doc
		if decl.Recv != nil {
			receiver, _, _ := strings.Cut(r.slice(decl.Recv.List[0].Type.Pos(), decl.Recv.List[0].Type.End()), "[")
			r.receiver = r.newName(strings.TrimPrefix(receiver, "*"))
			r.method = r.newMember(decl.Name.Name)
		}
	}
	if doc != nil {
		words := strings.SplitN(r.slice(doc.Pos(), decl.Pos()), " ", 3)
		if len(words) == 3 && slices.Contains(DeclaredBy(decl), words[1]) {
			words[1] = r.newName(words[1])
		}
		text := strings.Join(words, " ")
		if r.isBrief {
			text = brief(text, r.slice(decl.Pos(), decl.End()))
		}
		r.out.WriteString(text)
	}
	r.walk(decl)
	r.text = r.out.String() + r.slice(r.copied, decl.End())
}

// brief returns the first sentence of a doc comment, or nothing for a few lines of code. It leaves directives alone.
func brief(doc, code string) string {
	const longestBare = 5
	switch {
	case strings.Contains(doc, "//go:"):
		return doc
	case strings.Count(code, "\n") < longestBare:
		return ""
	}
	if end := sentenceEnd.FindStringIndex(doc); end != nil {
		return doc[:end[0]] + ".\n"
	}
	return doc
}

var sentenceEnd = regexp.MustCompile(`\.\s`)

// slice returns a stretch of the source without the dropped comments and their line breaks.
func (r *renamer) slice(from, to token.Pos) string {
	for _, comment := range r.dropped {
		if from <= comment.Pos() && comment.End() < to {
			return r.source.between(from, comment.Pos()) + r.slice(comment.End()+1, to)
		}
	}
	return r.source.between(from, to)
}

// replace is for the name of a declaration, which is then needed.
func (r *renamer) replace(n ast.Node, name string) {
	r.write(n, name)
	r.mentions[name] = true
}

func (r *renamer) write(n ast.Node, name string) {
	r.out.WriteString(r.slice(r.copied, n.Pos()) + name)
	r.copied = n.End()
}

// walk goes in the order of the text, and tells the names of fields and methods from the others.
func (r *renamer) walk(root ast.Node) {
	members := map[*ast.Ident]bool{}
	markFields := func(list *ast.FieldList) {
		for _, field := range list.List {
			for _, name := range field.Names {
				members[name] = true
			}
		}
	}
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			members[n.Name] = n.Recv != nil
		case *ast.StructType:
			markFields(n.Fields)
		case *ast.InterfaceType:
			markFields(n.Methods)
		case *ast.CompositeLit:
			_, isArray := n.Type.(*ast.ArrayType)
			_, isMap := n.Type.(*ast.MapType)
			for _, element := range n.Elts {
				if pair, is := element.(*ast.KeyValueExpr); is && !isArray && !isMap {
					if key, is := pair.Key.(*ast.Ident); is {
						members[key] = true
						r.mentions[r.newMember(key.Name)+":"] = true
					}
				}
			}
		case *ast.SelectorExpr:
			members[n.Sel] = true
			return !r.qualified(n)
		case *ast.Ident:
			if !members[n] {
				r.replace(n, r.newName(n.Name))
			} else if name := r.newMember(n.Name); name != n.Name {
				r.write(n, name)
			}
		}
		return true
	})
}

// qualified deals with pkg.Name, and reports whether the selector is one.
func (r *renamer) qualified(n *ast.SelectorExpr) bool {
	if pkg, is := n.X.(*ast.Ident); is {
		if names, isMerged := r.merged[pkg.Name]; isMerged {
			r.replace(n, names[n.Sel.Name])
			return true
		}
		if imported, isKept := r.kept[pkg.Name]; isKept {
			r.imports[imported] = true
			return true
		}
	}
	r.mentions["."+r.newMember(n.Sel.Name)] = true
	return false
}
