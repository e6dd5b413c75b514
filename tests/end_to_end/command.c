/* clprof run, report and doctor, and bad input. */
#include "tests/end_to_end/harness.h"

SUITE(command);

#define SAMPLE                                                                                                         \
    "on_mock profiled subject script 30{ begin=step launch=big,2e5 2{ launch=small,1000 } write=4000 finish end } "    \
    "2>/dev/null"

Test(command, help_and_mistakes)
{
    run("clprof --help && clprof --version && for name in run report export diff doctor; do clprof $name --help | grep "
        "Usage; done");
    expect_part("out", "Usage: clprof diff");
    static const char *const mistakes[][2] = {{"repotr", "no command \"repotr\""},
                                              {"report", "needs a profile"},
                                              {"report --sort size x", "--sort takes total"},
                                              {"report --bogus x", "no option --bogus"},
                                              {"export -o", "needs a value"},
                                              {"export -o x.bin x", "--format"},
                                              {"run", "needs a program"},
                                              {"run --sample-rate 5 true", "--sample-rate takes a share"},
                                              {"run --kernels 0 true", "--kernels=0"},
                                              {"diff a", "BASE and NEW"},
                                              {"diff -t 5 a b", "such as 5%"},
                                              {"report --from 5 x", "with its unit"}};
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        run_fails(2, "clprof %s", mistakes[i][0]);
        expect_part("err", mistakes[i][1]);
        cr_expect_eq(count_lines("err"), 1);
    }
}

Test(command, run_passes_options_status_and_the_old_preload)
{
    run_fails(3, "LD_PRELOAD=$BUILD/tests/libhardship.so on_mock clprof run -q -o out.d/x.json --max-events=2 "
                 "--memory=off --metadata a=b -- "
                 "sh -c 'echo $LD_PRELOAD; cd /; subject ends _exit'");
    expect_part("out", "libhardship.so:");
    cr_expect_str_eq(contents("err"), "");
    expect_in("out.d/x.json",
              "launches == 5, (.events | length) == 2, .session.metadata.a == \"b\", .session.options.memory == false");
    run_fails(127, "clprof run absent-program");
    expect_part("err", "cannot run absent-program");
}

Test(command, run_passes_signals_on)
{
    run_fails(143, "on_mock clprof run -o run.json subject script launch=a finish say=up await=never >said & await up "
                   "said; pkill -P $!; wait $!");
    expect(".session.end_reason == \"SIGTERM\"");
}

Test(command, run_writes_the_profile_of_a_program_or_child_that_crashed)
{
    run_fails(139, "on_mock clprof run -o run.json --format json,html subject script launch=a finish launch=crashes");
    expect_part("err", "launching crashes");
    expect("launches == 1, .session.finalized == false");
    cr_expect_gt(file_bytes("run.html"), 0);
    run("on_mock clprof run -o two/run.json sh -c 'subject ends abort; subject script launch=a finish' && jq -sc "
        "'map(.session.finalized)' two/*.json");
    expect_output("[false,true]\n");
}

Test(command, run_says_when_it_saw_no_opencl)
{
    run("clprof run true");
    expect_part("err", "no OpenCL call was seen");
    expect_part("err", "clprof doctor");
}

Test(command, a_capture_gives_the_profile_that_was_written)
{
    run(SAMPLE "; for file in run.json run.clprof; do clprof report --format json $file | jq -S . >$file.again; done; "
               "norm() { jq -S 'del(.. | .stddev?) | walk(if type == \"number\" then (. * 1e3 | round) else . end)' "
               "$1; }; diff <(norm run.json.again) <(norm run.clprof.again) >&2");
    expect_in("run.clprof.again", "launches == 90, .session.finalized");
}

Test(command, report_sorts_filters_and_details)
{
    run(SAMPLE "; clprof report --sort count --top 1 run.clprof | grep -A1 ^Kernels; clprof report --filter 'SM*' "
               "run.json | grep -c -e ^big -e ^small");
    expect_part("out", "\nsmall ");
    expect_part("out", "\n1\n");
    run("clprof report run.json");
    static const char *const parts[] = {"-bound: ", "Memory:",    "Transfers",           "API calls",
                                        "Scopes",   "Call sites", "do_launch (script.c:"};
    for (size_t i = 0; i < LENGTH(parts); i++)
        expect_part("out", parts[i]);
    expect_no_part("out", "\33");
    run("clprof report --kernel big run.json");
    expect_part("out", "30 ####");
    run_fails(2, "clprof report --kernel absent run.json");
}

Test(command, colour_only_on_a_terminal)
{
    run(SAMPLE "; export TERM=xterm; script -qc 'clprof report run.json' /dev/null | grep -c $'\\e'; NO_COLOR=1 script "
               "-qc 'clprof report run.json' /dev/null >plain");
    cr_expect_gt(strtol(contents("out"), NULL, 10), 0);
    expect_no_part("plain", "\33");
}

Test(command, a_time_window)
{
    run("on_mock profiled subject script launch=a finish host=1e9 2{ launch=b } finish host=1e9 launch=c finish; "
        "at=$(jq '.events[1].call_ns' run.json); clprof report --format json --from $((at - 400000000))ns --to $((at + "
        "400000000))ns run.clprof >window.json");
    expect_in("window.json", "(counts | is([[\"b\", 2]])), .session.elapsed_ns == 8e8, account_adds_up");
    run_fails(2, "clprof report --from 1s run.json");
    expect_part("err", "need its .clprof capture");
    run_fails(2, "clprof report --from 1h run.clprof");
}

Test(command, watch_follows_a_process_until_it_ends)
{
    run("on_mock profiled subject script launch=a finish say=up await=go launch=b finish >said 2>/dev/null & await up "
        "said; "
        "clprof report --watch=50ms run.clprof >watched & await 'still running' watched; touch go; wait; cat watched");
    expect_part("out", "\nb ");
}

Test(command, files_merge_with_a_row_per_process)
{
    run("export CLPROF_OUTPUT=all/; on_mock profiled subject script 1500{ launch=a,1000 } begin=s end finish; "
        "on_mock profiled subject script 500{ launch=a,3000 } launch=b begin=s end finish; rm $(ls all/*.clprof | head "
        "-1); echo '{}' >all/other.json; "
        "clprof report --format json all all/*subject*.json >merged.json; clprof report all");
    expect_part("err", "different correlation ids");
    expect_part("out", "Processes");
    expect_in("merged.json", "(.processes | length) == 2, (.devices | length) == 1, scope(\"s\").count == 2, "
                             "account_adds_up, (.events | map(.call_ns) | . == sort)");
    expect_in("merged.json", "kernel(\"a\").time_ns | .count == 2000, .total == 3e6, .mean == 1500, (.stddev | "
                             "near(866.24; 1e-4)), (.median | near(1000; 0.01)), (.p95 | near(3000; 0.01))");
}

static void expect_refusal(const char *file, const char *cause)
{
    run_fails(2, "clprof report %s", file);
    expect_part("err", file);
    expect_part("err", cause);
    cr_expect_eq(count_lines("err"), 1);
    expect_output("");
}

Test(command, bad_files_get_one_line)
{
    run(SAMPLE "; : >empty; echo hello >text; echo '{\"a\": 1}' >foreign.json; head -c 3000 run.json >cut.json; head "
               "-c 100 run.clprof >stub.clprof; mkdir folder; "
               "jq '.version = 2' run.json >newer.json; jq '.kernels[0].count = \"many\"' run.json >wrong.json; "
               "poke() { cp run.clprof $1; printf '\\x7f' | dd of=$1 bs=1 seek=$2 conv=notrunc; }; poke newer.clprof "
               "8; poke header.clprof 330; "
               "cp run.clprof chunk.clprof; printf 'damage' | dd of=chunk.clprof bs=1 seek=66000 conv=notrunc");
    static const char *const cases[][2] = {{"missing", "No such file"},
                                           {"empty", "is empty"},
                                           {"text", "neither"},
                                           {"foreign.json", "not a clprof profile"},
                                           {"cut.json", "cut short"},
                                           {"stub.clprof", "cut short"},
                                           {"folder", "no profile"},
                                           {"newer.json", "newer version"},
                                           {"wrong.json", "\"count\" should be a number"},
                                           {"newer.clprof", "newer version"},
                                           {"header.clprof", "damaged"},
                                           {"chunk.clprof", "damaged"}};
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
    run("rm cut.json newer.json wrong.json");
}

Test(command, a_cut_capture_gives_what_is_whole)
{
    run("on_mock profiled subject script 300{ 100{ launch=a,100 } finish } 2>/dev/null; head -c 300001 run.clprof "
        ">cut.clprof; clprof report --format json cut.clprof >cut.json");
    expect_part("err", "cut.clprof is cut short");
    expect_in("cut.json", "(launches | between(1000; 29999)), .capture.incomplete, .session.finalized == false, "
                          "(kernel(\"a\").time_ns | .total == 100 * .count)");
}

Test(command, an_edited_profile_reads_the_same)
{
    run(SAMPLE "; clprof report run.json >plain; jq -S '.note = [1] | .kernels[0].extra = {} | .kernels |= reverse' "
               "run.json >sorted; jq -c . run.json >compact; "
               "(printf '\\xef\\xbb\\xbf'; jq --tab . run.json | sed 's/$/\\r/') >windows; "
               "for file in sorted compact windows <(cat run.json); do clprof report $file | diff - plain >&2 || exit "
               "1; done");
}

Test(command, released_formats_still_open)
{
    run("for sample in $ROOT/tests/samples/*.{json,clprof}; do clprof report --format json $sample | "
        "jq -c '[(.kernels | map([.name, .count, .time_ns.total]) | sort), .scopes[0].count]'; done | uniq");
    expect_output("[[[\"big\",30,6000000],[\"small\",60000,6000000]],30]\n");
}

Test(command, doctor)
{
    run("on_mock clprof doctor");
    expect_part("out", "it takes layers");
    expect_part("out", "ok: times can be trusted");
    run_fails(1, "MOCK_FAULT=identical on_mock clprof doctor");
    expect_part("out", "every command has the same times");
    run("LD_LIBRARY_PATH=$BUILD/tests/old OCL_ICD_VENDORS=$MOCK clprof doctor");
    expect_part("out", "takes no layers");
    run_fails(1, "mkdir none; OCL_ICD_VENDORS=none clprof doctor");
    expect_part("out", "finds no driver");
    run_fails(driver_has_timer() ? 0 : 1, "clprof doctor");
}

Test(command, an_installation_works_outside_the_checkout)
{
    run("make -s -C $ROOT install BUILD=$BUILD DESTDIR=$PWD/stage PREFIX=/opt/c >/dev/null; on_mock "
        "stage/opt/c/bin/clprof run -o run.json subject script launch=a finish; "
        "PKG_CONFIG_PATH=stage/opt/c/share/pkgconfig pkg-config --cflags clprof; MANWIDTH=100 man -l "
        "stage/opt/c/share/man/man1/clprof.1 | grep -c -e --sample-rate; "
        ". stage/opt/c/share/bash-completion/completions/clprof; COMP_WORDS=(clprof report --ker); COMP_CWORD=2; "
        "_clprof; echo ${COMPREPLY[*]}; "
        "make -s -C $ROOT uninstall DESTDIR=$PWD/stage PREFIX=/opt/c; find stage -type f");
    expect("launches == 1");
    expect_output("-I/opt/c/include \n1\n--kernel\n");
}

Test(command, the_docs_list_every_option)
{
    run("clprof run --help | grep -o 'CLPROF_[A-Z_]*' | sort -u | while read name; do grep -q \"^| .$name. \" "
        "$ROOT/docs/options.md || echo $name; done");
    expect_output("");
}
