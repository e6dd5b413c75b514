/*
 * The bar that shows on stderr how far a command has come, if that is a terminal. The main thread.
 *
 * A timer draws it, so it appears during a step that reports nothing too. The timer takes SIGALRM, and runs from
 * show_progress() until hide_progress(). Whoever writes to the terminal must hide the bar first, as say() does.
 */
#pragma once

/* A stretch of the bar, which runs from 0 to 1. */
struct progress_span {
    double from, to;
};

/* The work that follows fills this stretch. Without a call, it fills all of the bar. */
void set_progress_span(struct progress_span span);

/* Says what share of the span is done. The bar appears once the work has taken a noticeable time. */
void show_progress(double share);

void hide_progress(void);
