// Which side panels fit beside the centre, and which are open as drawers where they do not.

import { useColorMode, useMediaQuery } from '@vueuse/core'
import { ref, watch } from 'vue'
import { route } from './route'

export const sessionsFit = useMediaQuery('(min-width: 860px)')
export const treeFits = useMediaQuery('(min-width: 1120px)')

export const drawer = ref<'sessions' | 'tree'>()
watch([route, sessionsFit, treeFits], () => (drawer.value = undefined))

// Disabling transitions would add a style element, which the content security policy forbids.
export const theme = useColorMode({ storageKey: 'midcourse.theme', disableTransition: false }).store
