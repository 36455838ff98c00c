#include "layout/naming.h"

#include <libavutil/avstring.h>

#include "base/checked.h"

#define LEAST_ID_LENGTH 8

static bool is_letter(char c)
{
    return av_tolower(c) >= 'a' && av_tolower(c) <= 'z';
}

static size_t count_letters(const char *name, size_t length)
{
    size_t count = 0;
    while (count < length && is_letter(name[count]))
        count++;
    return count;
}

/* The words have spaces between them. One that ends in a star need only begin the name. */
static bool is_among(const char *name, size_t length, const char *words)
{
    for (size_t own; length && *words; words += own + (words[own] == ' ')) {
        for (own = 1; words[own] && words[own] != ' ';)
            own++;
        size_t fixed = own - (words[own - 1] == '*');
        if ((fixed < own ? length >= fixed : length == fixed) &&
            av_strncasecmp(name, words, fixed) == 0)
            return true;
    }
    return false;
}

static bool has_word(const char *name, size_t length, const char *words)
{
    for (size_t at = 0, letters; at < length; at += letters + 1)
        if (is_among(name + at, letters = count_letters(name + at, length - at), words))
            return true;
    return false;
}

bool rf_is_episode_word(const char *name, size_t length)
{
    return is_among(name, length, "demo episode ep traj trajectory");
}

size_t rf_episode_name_length(const char *name, size_t length)
{
    size_t at = count_letters(name, length);
    if (!rf_is_episode_word(name, at) || at == length)
        return 0;
    at += name[at] != '/' && strchr(RF_SEPARATORS, name[at]);
    size_t digits = rf_min(strspn(name + at, RF_DIGITS), length - at);
    return digits ? at + digits : 0;
}

#define CAMERA_WORDS "cam camera cameras webcam view agentview rgb rgbd depth wrist"
#define PLACE_WORDS                                                                                \
    "color colour mask masks seg segmentation left right top front side head overhead ego "        \
    "exterior ext eye hand"

bool rf_names_camera(const char *name, size_t length)
{
    return has_word(name, length, CAMERA_WORDS " " PLACE_WORDS);
}

bool rf_is_camera_name(const char *name, size_t length)
{
    for (size_t at = 0, letters; at < length; at += letters + 1)
        if ((letters = count_letters(name + at, length - at)) &&
            !is_among(name + at, letters, PLACE_WORDS) && !rf_is_media_word(name + at, letters))
            return has_word(name, length, CAMERA_WORDS);
    return rf_names_camera(name, length);
}

bool rf_names_device(const char *name, size_t length)
{
    return rf_names_camera(name, length) ||
           has_word(name, length,
                    "robot* arm* agent* player* sensor* finger* joint* link* obj* gripper* tactile "
                    "leg* motor* imu lidar image* img* layer* channel* obs* state* action*");
}

bool rf_names_transition(const char *name, size_t length)
{
    return has_word(name, length,
                    "act acts action* control* command* rew rews reward* done* termina* truncat*");
}

bool rf_is_media_word(const char *name, size_t length)
{
    return is_among(
        name, length,
        "video videos recordings mp4 mp image images img imgs frame frames step steps data");
}

bool rf_names_part(const char *name, size_t length)
{
    return has_word(name, length, "part shard chunk file of");
}

bool rf_is_split_word(const char *name, size_t length)
{
    return is_among(name, length, "train training val valid validation eval test");
}

static bool is_version_at(const char *name, size_t length, size_t at)
{
    return av_tolower(name[at]) == 'v' && at + 1 < length && av_isdigit(name[at + 1]) &&
           (!at || !is_letter(name[at - 1]));
}

bool rf_names_version(const char *name, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if (is_version_at(name, length, at))
            return true;
    return false;
}

/* Of the number or id that begins here; else 0. */
static size_t count_varying(const char *name, size_t length, size_t at)
{
    size_t hex = rf_min(strspn(name + at, RF_DIGITS "abcdef-"), length - at);
    bool begins_word = !at || !is_letter(name[at - 1]);
    if (begins_word && name[at] != '-' && hex >= LEAST_ID_LENGTH &&
        strcspn(name + at, RF_DIGITS) < hex && name[at + hex - 1] != '-' &&
        (at + hex == length || !is_letter(name[at + hex])))
        return hex;
    return rf_min(strspn(name + at, RF_DIGITS), length - at);
}

/* As 2024-05, 2024_05 and 20240517 do. */
static bool begins_date(const char *digits, size_t length)
{
    size_t run = rf_min(strspn(digits, RF_DIGITS), length);
    bool has_month = run == 4 && length > 6 && strspn(digits + 5, RF_DIGITS) == 2;
    return (has_month || run == 8) && strncmp(digits, "20", 2) == 0;
}

bool rf_next_number(const char *name, size_t length, rf_name_number *number)
{
    size_t start = number->end, own = 0;
    while (start < length && !(own = count_varying(name, length, start)))
        start++;
    if (!own)
        return false;
    const char *joints = begins_date(name + start, length - start) ? ".:-_T " : ".:";
    size_t end = start + own;
    while (end + 1 < length && strchr(joints, name[end]) &&
           (own = count_varying(name, length, end + 1)))
        end += 1 + own;
    size_t word_end =
        start - (start && name[start - 1] != '/' && strchr(RF_SEPARATORS, name[start - 1]));
    size_t word = word_end;
    while (word && is_letter(name[word - 1]))
        word--;
    *number =
        (rf_name_number){.word = rf_is_episode_word(name + word, word_end - word) ? word : start,
                         .start = start,
                         .end = end,
                         .is_label = is_among(name + word, word_end - word,
                                              "cam camera webcam view ext exterior v h mp")};
    return true;
}

bool rf_find_episode_number(const char *name, size_t length, rf_name_number *out)
{
    for (*out = (rf_name_number){0}; rf_next_number(name, length, out);)
        if (out->word != out->start)
            return true;
    return false;
}

rf_text rf_name_pattern(const char *name, size_t length)
{
    rf_text pattern = {0};
    for (size_t at = 0, used = 0; at < length && used + 1 < sizeof pattern.chars;) {
        size_t kept = is_version_at(name, length, at) ? 1 + strspn(name + at + 1, RF_DIGITS) : 0;
        size_t varying = kept ? 0 : count_varying(name, length, at);
        if (varying) {
            /* The fields of a date are one number. */
            if (used >= 2 && pattern.chars[used - 2] == '*' &&
                strchr("-_.:T ", pattern.chars[used - 1]))
                pattern.chars[--used] = '\0';
            else if (!used || pattern.chars[used - 1] != '*')
                pattern.chars[used++] = '*';
            at += varying;
        }
        for (size_t end = rf_min(at + rf_max(kept, !varying), length);
             at < end && used + 1 < sizeof pattern.chars;)
            pattern.chars[used++] = name[at++];
    }
    return pattern;
}
