# Run after the user's configuration by `stagefs shell`.
functions --copy fish_prompt __stagefs_own_prompt
function fish_prompt
    # The user's prompt goes first, so that it sees the last command's status.
    set --local lines (__stagefs_own_prompt)
    printf '(stagefs:%s) ' $STAGEFS_SESSION
    string join \n -- $lines
end

# Fish opens every redirection itself. Each line that has one is a step.
function __stagefs_typed --on-event fish_preexec
    if string match --quiet '*>*' -- $argv[1]
        $_STAGEFS_PROGRAM hook -- $argv[1] &>/dev/null
    end
end
