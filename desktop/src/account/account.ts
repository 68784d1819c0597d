// Who is signed in, by the server's single-use link or by a token.

import { useSessionStorage } from '@vueuse/core'
import { ref, shallowRef, watch } from 'vue'
import { t } from '../locales'
import { failedWith, get, post, reasonOf, request, token } from '../server/rest'
import type { SignedIn, User } from '../server/wire'

export const user = shallowRef<User>()
export const standing = ref<'checking' | 'unreachable' | 'known'>('checking')

/** Why the sign-in page is showing. It is stored, to outlast the reload that signing out ends in. */
export const refusal = useSessionStorage('midcourse.refusal', '', { flush: 'sync' })

let signingOut = false

// However the token changes, in this window or another, a reload leaves nothing of the last user in memory.
watch(
  token,
  () => {
    if (!user.value) return
    // Drafts outlast a token that has expired, but not a sign-out.
    if (!refusal.value) sessionStorage.clear()
    location.reload()
  },
  { flush: 'sync' },
)

// Another window has signed in.
watch(token, () => token.value && !user.value && void restoreAccount())

/** Signs in with the link in the address bar if there is one, else with the stored token. */
export async function restoreAccount(): Promise<void> {
  const link = new URLSearchParams(location.hash.slice(1))
  const code = link.get('signin')
  if (code) {
    history.replaceState(null, '', location.pathname)
    // `midcourse open ID` names the session to show.
    const session = Number(link.get('session'))
    if (session > 0) location.replace(`#/sessions/${session}`)
    await redeem(code)
  }
  if (token.value && !user.value) {
    try {
      user.value = await get<User>('/users/me')
      refusal.value = ''
    } catch (error) {
      if (!failedWith(error, 401)) {
        standing.value = 'unreachable'
        return
      }
      expire()
    }
  }
  standing.value = 'known'
}

async function redeem(code: string): Promise<void> {
  try {
    const granted = await request<SignedIn>('POST', '/auth/sign-in', { body: { code } })
    admit(granted.token, granted.user)
  } catch (error) {
    refusal.value = failedWith(error, 400, 401) ? t('signIn.usedLink') : reasonOf(error)
  }
}

/** Takes what the user pasted: a token, or the whole link. */
export async function signIn(pasted: string): Promise<void> {
  const secret = pasted.trim()
  const code = /#signin=([^\s&]+)/.exec(secret)?.[1]
  if (code) return redeem(code)
  // Anything else cannot be put in a header.
  if (!/^[ -~]+$/.test(secret)) {
    refusal.value = t('signIn.badToken')
    return
  }
  try {
    admit(secret, await request<User>('GET', '/users/me', { bearer: secret }))
  } catch (error) {
    refusal.value = failedWith(error, 401) ? t('signIn.badToken') : reasonOf(error)
  }
}

function admit(secret: string, admitted: User): void {
  refusal.value = ''
  token.value = secret
  user.value = admitted
}

function expire(): void {
  refusal.value = t('signIn.expired')
  token.value = ''
}

/** A browser does not say why a socket was refused, so this asks whether the token was revoked. */
export function checkToken(): void {
  get('/users/me').catch((error: unknown) => failedWith(error, 401) && !signingOut && expire())
}

/** A link's token is revoked. If the server cannot be told, this browser signs out all the same, and says so. */
export async function signOut(): Promise<void> {
  signingOut = true
  const warning = await post('/auth/sign-out').then(
    () => '',
    (error: unknown) => (failedWith(error, 401) ? '' : t('signIn.notRevoked')),
  )
  history.replaceState(null, '', location.pathname)
  token.value = ''
  refusal.value = warning
}
