#include <unistd.h>

#include "cli/cli.h"

#define BAR_WIDTH 30

void cli_progress_show(cli_progress *bar, uint64_t done, uint64_t total)
{
    if (!bar->is_shown && done < total && isatty(STDERR_FILENO)) {
        bar->is_shown = true;
        bar->began = cli_now();
    }
    if (!bar->is_shown)
        return;
    double share = (double)done / (double)total;
    fputs("\r[", stderr);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputc(i < (int)(share * BAR_WIDTH) ? '#' : ' ', stderr);
    fprintf(stderr, "] %3d%%", (int)(share * 100));
    if (done)
        fprintf(stderr, ", %.0f s left", (cli_now() - bar->began) * (1 - share) / share);
    fputs("\033[K", stderr);
}

void cli_progress_clear(const cli_progress *bar)
{
    if (bar->is_shown)
        fputs("\r\033[K", stderr);
}
