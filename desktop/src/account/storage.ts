// What one user keeps in one browser tab, where it outlasts a reload.

import { useSessionStorage, type RemovableRef } from '@vueuse/core'
import { user } from './account'

/** The key names the user, so that whoever signs in next in this tab finds none of it. */
export const useOwnStorage = <Value>(name: string, initial: Value): RemovableRef<Value> =>
  useSessionStorage(() => `midcourse.${name}.${user.value?.id}`, initial, { writeDefaults: false })
