/* Linked in or preloaded, this makes every endpoint look like InfiniBand's, so that the plugin
 * serves windows. UCX then imitates the remote accesses over the transport that it really has. */
#include <stdio.h>
#include <ucp/api/ucp.h>

__attribute__((visibility("default"))) void ucp_ep_print_info(ucp_ep_h ep, FILE *stream)
{
    (void)ep;
    fputs("#                 lane[0]:  1:rc_verbs/simulated0:1.0 md[1] -> md[1]/ib am rma#0\n",
          stream);
}
