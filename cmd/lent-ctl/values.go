package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent/factornode"
)

// parsed is a flag whose text a function checks and stores.
type parsed struct {
	kind, text string
	parse      func(string) error
}

func (p *parsed) Type() string   { return p.kind }
func (p *parsed) String() string { return p.text }

func (p *parsed) Set(text string) error {
	p.text = text
	return p.parse(text)
}

// addParsed adds a flag whose value is shown as kind in the help.
func addParsed(cmd *cobra.Command, name, kind, usage string, parse func(string) error) {
	cmd.Flags().Var(&parsed{kind: kind, parse: parse}, name, usage)
	completeWith(cmd, name, cobra.NoFileCompletions)
}

// addChoice adds a flag that takes one of a few words, of which the first is the default.
func addChoice[T ~string](cmd *cobra.Command, name, usage string, set func(T), choices ...T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	set(choices[0])
	cmd.Flags().Var(&parsed{kind: strings.Join(words, "|"), text: words[0], parse: func(text string) error {
		at := slices.Index(words, strings.ToLower(text))
		if at < 0 {
			return errors.New("expected one of " + factornode.List(words, strings.Clone))
		}
		set(choices[at])
		return nil
	}}, name, usage)
	completeWith(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// addCount adds a flag that takes a whole number from 1 up.
func addCount[T int | int64](cmd *cobra.Command, into *T, name, usage string) {
	addParsed(cmd, name, "N", usage, func(text string) error {
		count, err := strconv.ParseInt(text, 10, 64)
		if err != nil || count < 1 {
			return errors.New("expected a whole number from 1 up")
		}
		*into = T(count)
		return nil
	})
}

// addDuration adds a flag that takes a time above 0.
func addDuration(cmd *cobra.Command, into *time.Duration, name, usage string) {
	addParsed(cmd, name, "DURATION", usage, func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into <= 0 {
			return errors.New("expected a time above 0 with its unit, such as 500ms, 30s or 1h10m")
		}
		return nil
	})
}

// addPairs adds a repeatable flag that takes a name, an equals sign and a value.
func addPairs(cmd *cobra.Command, into *map[string]string, name, kind, usage string) {
	addParsed(cmd, name, kind, usage, func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return errors.New("expected " + kind)
		}
		if _, given := (*into)[key]; given {
			return fmt.Errorf("%s is given twice", key)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
		return nil
	})
}

// completeWith panics for a flag that does not exist, which any run of the command shows.
func completeWith(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

func completeFolders(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// oneArgument accepts a command line with exactly one argument.
func oneArgument(name string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch len(args) {
		case 0:
			return errors.New("expected " + name + ", found no argument")
		case 1:
			return nil
		default:
			return fmt.Errorf("expected %s alone, found also %q", name, args[1:])
		}
	}
}
