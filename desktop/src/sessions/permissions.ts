// The permission levels that the user may choose.

import { user } from '../account/account'
import { t } from '../locales'
import type { ExecutionMode, PermissionLevel } from '../server/wire'

const LEVELS: PermissionLevel[] = ['READ_ONLY', 'READ_WRITE', 'FULL']

/** On the server, `FULL` is for admins. */
export function permissionOptions(mode: ExecutionMode): { value: PermissionLevel; name: string; hint: string }[] {
  return LEVELS.filter((level) => level !== 'FULL' || mode === 'LOCAL' || user.value?.isAdmin).map((value) => ({
    value,
    name: t(`permission.${value}`),
    hint: t(value === 'READ_WRITE' && mode === 'LOCAL' ? 'permissionHint.local' : `permissionHint.${value}`),
  }))
}
