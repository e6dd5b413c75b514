/* The page gets the JSON, and beside it the sentences of the text report. page.js draws them. */
#include "cli/commands/inspect/output/output.h"

#include "cli/commands/inspect/output/sentences.h"
#include "cli/common/cli.h"
#include "exporters/html/page.h"

#define FOLDER "cli/commands/inspect/output"
EMBED_FROM(inspection_css, FOLDER, "page.css");
EMBED_FROM(inspection_js, FOLDER, "page_roofline.js, page_source.js, page.js");

static void add_sentences(struct page_data *data, const char *key, const struct inspection *inspection)
{
    page_open(data, key, "{");
    page_take_text(data, "name", describe_kernel_name(inspection));
    page_take_text(data, "launch", describe_launch(inspection));
    page_take_text(data, "replay", describe_replay(inspection));
    page_take_text(data, "edit", describe_edit(inspection));
    page_take_text(data, "next_step", describe_next_step(inspection));
    page_open(data, "limits", "[");
    list_each(limit, &inspection->limits) {
        struct limit_row row = describe_limit(inspection, limit);
        page_open(data, NULL, "[");
        page_add_text(data, NULL, row.name.text);
        for (int i = 0; i < LIMIT_CELLS; i++)
            page_add_text(data, NULL, row.cells[i].text);
        page_close(data, "]");
    }
    page_close(data, "]");
    page_open(data, "trials", "[");
    list_each(trial, &inspection->trials) {
        page_open(data, NULL, "{");
        page_take_text(data, "change", describe_trial(trial));
        page_add_text(data, "speedup", label_speedup(trial->speedup).text);
        page_add_text(data, "interval", label_interval(trial).text);
        page_add_text(data, "outputs", label_outputs(trial).text);
        page_close(data, "}");
    }
    page_close(data, "]");
    page_close(data, "}");
}

static void print_wording(FILE *out, const inspected_list *kernels)
{
    struct page_data data;
    page_data_start(&data, out);
    page_open(&data, NULL, "{");
    page_add_units(&data);
    page_open(&data, "kernels", "[");
    list_each(kernel, kernels) {
        page_open(&data, NULL, "{");
        add_sentences(&data, "original", &kernel->original);
        if (kernel->edited.name)
            add_sentences(&data, "edited", &kernel->edited);
        page_close(&data, "}");
    }
    page_close(&data, "]");
    page_close(&data, "}");
    const char *problem = page_data_finish(&data);
    if (problem)
        fail("%s", problem);
}

void print_inspections_html(FILE *out, const inspected_list *kernels)
{
    page_begin(out, "clprof inspect", inspection_css);
    page_begin_json(out, "inspection-data");
    print_inspections_json(out, kernels);
    page_end_json(out);
    page_begin_json(out, "wording-data");
    print_wording(out, kernels);
    page_end_json(out);
    page_end(out, inspection_js);
}
