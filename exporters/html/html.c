/* One HTML file that works offline: the page, the profile as JSON, its wording and its timeline. */
#include "exporters/html/page.h"
#include "exporters/html/page_timeline.h"
#include "exporters/html/page_wording.h"

EMBED(report_css, "report.css, timeline.css, flame.css");
EMBED(report_js, "profile.js, address.js, colours.js, charts.js, "
                 "timeline_data.js, places.js, timeline_lines.js, timeline_density.js, timeline_paint.js, "
                 "timeline_details.js, timeline_search.js, timeline_legend.js, timeline_input.js, timeline_tools.js, "
                 "timeline.js, overview.js, findings.js, tables.js, kernels.js, system.js, flame.js, report.js");

const char *export_html(const struct export_job *job, FILE *out)
{
    struct profile without_events = *job->profile;
    without_events.events_omitted += (int64_t)without_events.events.count;
    without_events.events.count = 0;
    page_begin(out, "clprof", report_css);
    page_begin_json(out, "profile-data");
    const char *problem = export_json(&(struct export_job){&without_events}, out);
    page_end_json(out);
    page_begin_json(out, "wording-data");
    problem = problem ? problem : page_print_wording(job->profile, out);
    page_end_json(out);
    page_begin_json(out, "timeline-data");
    problem = problem ? problem : page_print_timeline(job, out);
    page_end_json(out);
    page_end(out, report_js);
    return problem;
}
