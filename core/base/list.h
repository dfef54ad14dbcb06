/* Circular doubly linked lists whose links lie inside their items. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, or an item's link. A link that is in no list is empty. */
typedef struct list {
    struct list *next, *previous;
} list;

#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove the item that it is given, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `item` */
#define LIST_EACH(type, item, head, member)                                                       \
    for (type *item = CONTAINER_OF((head)->next, type, member), *item##_next = NULL;              \
         (char *)item + offsetof(type, member) != (const char *)(head) &&                         \
         (item##_next = CONTAINER_OF(list_next_(item, offsetof(type, member)), type, member), 1); \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline list *list_next_(const void *item, size_t offset)
{
    return ((const list *)(const void *)((const char *)item + offset))->next;
}

static inline void list_init(list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const list *head)
{
    return head->next == head;
}

static inline void list_append(list *head, list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void list_remove(list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

#endif
